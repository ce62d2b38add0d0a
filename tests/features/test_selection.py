from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.features.selection import choose_fit_videos

CLIPS = [
    Clip(Path(f"{c}_{g}_{n}"), (c,), f"{c}_{g}") for c in range(3) for g in range(8) for n in range(c + 1)
]
DIGESTS = {clip.path: clip.path.name for clip in CLIPS}


def test_the_subset_is_balanced_and_spread_over_sources():
    chosen = choose_fit_videos(CLIPS, DIGESTS, most=12, seed=0)
    assert Counter(clip.label for clip in chosen) == {0: 4, 1: 4, 2: 4}
    assert len({clip.group for clip in chosen}) == 12
    assert chosen != choose_fit_videos(CLIPS, DIGESTS, most=12, seed=1)


def test_a_quarter_of_each_class_s_sources_stays_unseen():
    chosen = choose_fit_videos(CLIPS, DIGESTS, most=1000, seed=0)
    assert Counter(label for label, _ in {(clip.label, clip.group) for clip in chosen}) == {0: 6, 1: 6, 2: 6}


@given(st.permutations(CLIPS))
def test_the_order_of_a_list_does_not_matter(clips):
    assert choose_fit_videos(clips, DIGESTS, 12, 0) == choose_fit_videos(CLIPS, DIGESTS, 12, 0)
