"""What format version 1 fixes. A change here orphans users' stores, and needs a migration."""

from ocp_mmaction.features import FeatureSettings, Preparer, VideoEncoder
from ocp_mmaction.features.appearance import AppearanceModel


def test_entries_keep_their_names(tmp_path):
    settings, video = FeatureSettings(), tmp_path / "video.avi"
    video.write_bytes(b"abc")
    preparer = Preparer(tmp_path, settings, AppearanceModel(settings.appearance, digest="0" * 32))
    preparer.identify([video])
    entries = [
        preparer.entries(video, VideoEncoder(settings))["appearance"],
        preparer._entry("trajectories", video),
    ]
    assert [entry.relative_to(tmp_path).as_posix() for entry in entries] == [
        "v1/appearance-5204269e9b3fb5dc06937e5fb9d20594/ba7816bf8f01cfea414140de5dae2223.npy",
        "v1/trajectories-d9da1d67b46897c59599a6f2da7973a0/ba7816bf8f01cfea414140de5dae2223.npy",
    ]
