"""Decoding videos and folders of frames, upright, at a working size and frame rate."""

from ocp_mmaction.video.listing import (
    VIDEO_SUFFIXES,
    find_videos,
    is_frame_folder,
    is_video,
    left_out,
    visible_entries,
)
from ocp_mmaction.video.reading import Frame, duration_of, frame_edges, probe, read_frames
from ocp_mmaction.video.settings import FOLDER_FPS, VideoSettings
from ocp_mmaction.video.writing import write_video

__all__ = [
    "FOLDER_FPS",
    "VIDEO_SUFFIXES",
    "Frame",
    "VideoSettings",
    "duration_of",
    "find_videos",
    "frame_edges",
    "is_frame_folder",
    "is_video",
    "left_out",
    "probe",
    "read_frames",
    "visible_entries",
    "write_video",
]
