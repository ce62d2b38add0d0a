import pickle

import numpy as np
import pytest
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.segmenting import BACKGROUND, IGNORED, Runs, Segmenter, Settled
from ocp_mmaction.segmenting.fitting import Take, fit_segmenter
from ocp_mmaction.segmenting.scoring import ratios

WIDTH = 6


def event(label, steps, random):
    """Class 0 rises and class 1 falls, through the same values."""
    x = random.normal(0, 0.1, (steps, WIDTH))
    if label >= 0:
        x[:, 0] += np.linspace(-1, 1, steps) * (1, -1)[label]
        x[:, 1] += 1
    return x


def recording(seed, events=12, slower=1):
    random = np.random.default_rng(seed)
    labels = [each for label in random.integers(2, size=events) for each in (BACKGROUND, label)]
    lengths = slower * random.integers(8, 14, len(labels))
    x = np.concatenate([event(*pair, random) for pair in zip(labels, lengths, strict=True)])
    return x.astype(np.float32), np.repeat(labels, lengths)


def fitted(recordings, **options):
    takes = [Take(lambda x=x: x, labels, source) for source, (x, labels) in enumerate(recordings)]
    return fit_segmenter(takes, 2, [WIDTH], **options)


def found(segmenter, x):
    return segmenter.label(x, np.arange(len(x) + 1.0))


def f1(segmenter, x, labels):
    return np.divide(*ratios(Runs.of(labels), found(segmenter, x).runs)["f1_50"])


@pytest.fixture(scope="module")
def segmenter():
    return fitted([recording(seed) for seed in range(3)])


def test_order_tells_a_rise_from_a_fall_where_averages_cannot(segmenter):
    averaging = fitted([recording(seed) for seed in range(3)], ordered=False)
    x, labels = recording(9, events=40)
    right = [
        (found(each, x).probabilities.argmax(1) == labels)[labels >= 0] for each in (segmenter, averaging)
    ]
    assert right[0].mean() > 0.95 and right[1].mean() < 0.7
    assert f1(segmenter, x, labels) > 0.95


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_stream_gives_the_files_answers_after_the_stated_delay(segmenter, size):
    x, _ = recording(9, events=5)
    edges, live, parts = 5 + np.arange(len(x) + 1) / 3, segmenter.live(), []
    for first in range(0, len(x), size):
        parts += [live.push(x[:0], edges[:0]), live.push(x[first:][:size], edges[first:][: size + 1])]
        assert len(Settled.joined(parts).labels) == max(min(first + size, len(x)) - segmenter.delay, 0)
    streamed, whole = Settled.joined([*parts, live.finish()]), segmenter.label(x, edges)
    assert streamed.labels.tolist() == whole.labels.tolist()
    assert streamed.edges.tolist() == edges.tolist()
    assert streamed.probabilities == pytest.approx(whole.probabilities, abs=1e-4)


def test_a_stream_holds_no_more_as_it_goes_on(segmenter):
    x, live, sizes = recording(9)[0], segmenter.live(), []
    for _ in range(20):
        live.push(x, np.arange(len(x) + 1.0))
        sizes.append(len(pickle.dumps(live)))
    assert sizes[-1] - sizes[1] < 100


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_a_recording_shorter_than_the_filters_gets_a_label_for_each_step(segmenter, steps):
    assert found(segmenter, recording(9)[0][:steps]).labels.tolist() == [BACKGROUND] * steps


def test_the_state_gives_the_same_model_and_a_partial_one_is_refused(segmenter):
    state, x = segmenter.to_state(), recording(9)[0]
    assert (found(Segmenter.from_state(state), x).probabilities == found(segmenter, x).probabilities).all()
    with pytest.raises(InputError, match="whole checkpoint"):
        Segmenter.from_state({name: each for name, each in state.items() if name != "network.taps"})


def test_features_of_another_width_or_with_gaps_are_refused(segmenter):
    with pytest.raises(InputError, match="6 values"):
        found(segmenter, np.zeros((9, 5)))
    with pytest.raises(InputError, match="NaN"):
        found(segmenter, np.full((9, 6), np.nan))


def test_one_recording_with_ignored_time_is_enough_and_the_callers_random_state_is_kept():
    x, labels = recording(0, events=20)
    labels[:100], before = IGNORED, torch.get_rng_state()
    assert f1(fitted([(x, labels)]), *recording(9)) > 0.9
    assert torch.equal(before, torch.get_rng_state())


def test_segments_of_hundreds_of_steps_need_no_setting():
    assert f1(fitted([recording(seed, 8, slower=20) for seed in range(2)]), *recording(9, slower=20)) > 0.9


def test_a_class_that_fills_its_recordings_is_not_taken_off_as_their_mean():
    random = np.random.default_rng(0)
    whole = [(random.normal(label, 0.5, (30, WIDTH)), np.full(30, label)) for label in (0, 1, 1, 0, 0, 1)]
    model = fitted(whole[:4])
    assert [found(model, x).labels.tolist() for x, _ in whole[4:]] == [[0] * 30, [1] * 30]


def test_a_model_of_clips_finds_them_in_a_joined_recording():
    random = np.random.default_rng(0)
    clips = [(event(number % 2, random.integers(8, 14), random), number % 2) for number in range(260)]
    model, (parts, labels) = fitted(clips[:60]), zip(*clips[60:], strict=True)
    assert f1(model, np.concatenate(parts), np.repeat(labels, list(map(len, parts)))) > 0.9
