"""What the store's format fixes. A change here orphans users' stores, and needs a migration."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ocp_mmaction.features import AppearanceSettings, FeatureSettings, Store
from ocp_mmaction.features.inventory import Item
from ocp_mmaction.features.networks import FrozenNetwork, forms
from ocp_mmaction.features.store import write_entry

VIDEO = Item(Path("video.avi"), "ba7816bf8f01cfea414140de5dae2223", 1)
RELEASED = f"v1/appearance-5204269e9b3fb5dc06937e5fb9d20594/{VIDEO.digest}.npy"


def store_at(root, precision="auto"):
    settings = replace(FeatureSettings(), appearance=AppearanceSettings(precision=precision))
    return Store(
        root, settings, dict(appearance=FrozenNetwork(settings.appearance, digest="0" * 32, device="cpu"))
    )


def test_entries_keep_their_names(tmp_path):
    write_entry(tmp_path / RELEASED, np.zeros(1))
    entries = [store_at(tmp_path).entry(stream, VIDEO) for stream in ("appearance", "trajectories")]
    assert [entry.relative_to(tmp_path).as_posix() for entry in entries] == [
        RELEASED,
        f"v1/trajectories-d9da1d67b46897c59599a6f2da7973a0/{VIDEO.digest}.npy",
    ]


def test_processors_with_and_without_bfloat16_share_a_store_but_no_entry(tmp_path, monkeypatch):
    entries = {}
    for precision in ("float32", "bfloat16"):
        monkeypatch.setattr(forms, "has_fast_bfloat16", lambda _, own=precision: own == "bfloat16")
        entries[precision] = store_at(tmp_path).entry("appearance", VIDEO)
        assert entries[precision] == store_at(tmp_path, precision).entry("appearance", VIDEO)
    assert len({*entries.values(), tmp_path / RELEASED}) == 3


def test_a_released_entry_of_unknown_precision_never_stands_in_for_a_stated_one(tmp_path):
    write_entry(tmp_path / RELEASED, np.zeros(1))
    assert store_at(tmp_path).has(VIDEO, "appearance")
    assert not store_at(tmp_path, "float32").has(VIDEO, "appearance")
