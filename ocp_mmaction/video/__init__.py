"""Decoding videos and folders of frames, upright, at a working size and frame rate."""

from .listing import FRAME_SUFFIXES, VIDEO_SUFFIXES, find_videos, is_frame_folder, visible_entries
from .reading import Frame, probe, read_frames
from .settings import VideoSettings
from .writing import write_video

__all__ = [
    "FRAME_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Frame",
    "VideoSettings",
    "find_videos",
    "is_frame_folder",
    "probe",
    "read_frames",
    "visible_entries",
    "write_video",
]
