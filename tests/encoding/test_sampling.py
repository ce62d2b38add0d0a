import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.encoding.sampling import fair_sample


def sample(sizes, size):
    return fair_sample((np.arange(count) for count in sizes), size, np.random.default_rng(0))


def test_small_videos_give_all_and_large_ones_share_the_rest():
    assert [len(part) for part in sample([1000, 0, 10, 500, 30], 240)] == [100, 0, 10, 100, 30]


@given(sizes=st.lists(st.integers(0, 60), max_size=40), size=st.integers(1, 300))
def test_the_sample_is_full_distinct_and_even(sizes, size):
    parts = sample(sizes, size)
    assert sum(map(len, parts)) == min(size, sum(sizes))
    for part, count in zip(parts, sizes, strict=True):
        assert len(set(part)) == len(part)
        assert len(part) == count or len(part) >= max(map(len, parts)) - 1


def test_rows_come_from_all_over_a_video():
    [part] = sample([100_000], 1000)
    assert np.bincount(part // 25_000, minlength=4).min() > 200


def test_late_videos_count_as_much_as_early_ones_when_there_are_more_videos_than_rows():
    taken = [len(part) for part in sample([5] * 2000, 400)]
    assert 170 < sum(taken[1000:]) < 230


def test_memory_follows_the_sample_and_not_the_videos():
    tracemalloc.start()
    fair_sample((np.ones((1000, 100)) for _ in range(100)), 2000, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2000 * 100 * 8
