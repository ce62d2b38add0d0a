import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from ocp_mmaction.workflows.uncertainty import (
    Suspect,
    accuracy,
    gap_interval,
    interval,
    mean_average_precision,
    mean_class_accuracy,
    suspects,
)

TRIALS = 300  # the share covered then has a standard error of 1.3 points


def coverage(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


def test_the_statistics_are_scikit_learns_on_any_part_of_the_clips():
    rng = np.random.default_rng(0)
    labels, guesses = rng.choice([0, 1, 3], (2, 80))
    scores, targets, kept = rng.random((80, 3)).round(1), rng.random((80, 3)) < 0.3, rng.random(80) < 0.7
    assert mean_class_accuracy(labels == guesses, labels).of(kept) == pytest.approx(
        balanced_accuracy_score(labels[kept], guesses[kept])
    )
    assert mean_average_precision(scores, targets).of(kept) == pytest.approx(
        average_precision_score(targets[kept], scores[kept])
    )


@pytest.mark.parametrize(("right", "count"), [(10, 10), (0, 10), (45, 60), (5, 100)])
@pytest.mark.parametrize("copies", [1, 10])
def test_independent_clips_get_wilsons_interval_however_often_each_is_copied(right, count, copies):
    sources = np.arange(count).repeat(copies)
    found = interval(accuracy(sources < right), sources)
    wilson = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert found == pytest.approx((right / count, *wilson), abs=0.005)


@pytest.mark.parametrize(
    ("count", "size", "mean", "agreement"),
    [(3, 30, 0.8, 10), (8, 40, 0.95, 3), (8, 40, 0.6, 100), (30, 1, 0.9, 1), (150, 4, 0.7, 1)],
)
def test_the_interval_covers_the_true_accuracy_and_is_not_needlessly_wide(count, size, mean, agreement):
    rng = np.random.default_rng(0)
    estimates = []
    for _ in range(TRIALS):
        sources = np.arange(count).repeat(rng.integers(1, 2 * size, count))
        skill = rng.beta(mean * agreement, (1 - mean) * agreement, count)
        estimates.append(interval(accuracy(rng.random(len(sources)) < skill[sources]), sources))
    assert coverage(estimates, mean) > 0.92
    values, lows, highs = np.transpose(estimates)
    assert np.mean(highs - lows) < 2.5 * 2 * 1.96 * values.std()


def test_a_rare_class_widens_the_interval_of_the_mean_class_accuracy():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [60, 3])
    draws = rng.random((TRIALS, 63)) < np.array([0.95, 0.7])[labels]
    assert coverage([interval(mean_class_accuracy(each, labels), range(63)) for each in draws], 0.825) > 0.92


def test_the_interval_covers_the_true_mean_average_precision():
    rng = np.random.default_rng(0)

    def drawn(count):
        sources = np.arange(count).repeat(5)
        targets = (rng.random((count, 3)) < 0.3)[sources]
        scores = 2 * targets + rng.normal(size=(count, 3))[sources] + rng.normal(size=targets.shape)
        return scores, targets, sources

    scores, targets, _ = drawn(20000)
    samples = (drawn(25) for _ in range(TRIALS))
    estimates = [interval(mean_average_precision(*sample[:2]), sample[2]) for sample in samples]
    assert coverage(estimates, average_precision_score(targets, scores)) > 0.92


@pytest.mark.parametrize(("count", "size"), [(4, 30), (40, 1), (20, 10)])
def test_the_gap_covers_the_true_one_and_gains_from_pairing(count, size):
    rng = np.random.default_rng(0)
    sources = np.arange(count).repeat(size)
    gaps, alone = [], []
    for _ in range(TRIALS):
        skill, gain = rng.uniform(0.3, 0.8, count)[sources], rng.uniform(0, 0.1, count)[sources]
        luck = rng.random(len(sources))
        gaps.append(gap_interval(accuracy(luck < skill + gain), accuracy(luck < skill), sources))
        alone.append(interval(accuracy(luck < skill), sources))
    assert coverage(gaps, 0.05) > 0.92
    assert np.mean([each.high - each.low for each in gaps]) < np.mean(
        [each.high - each.low for each in alone]
    )


@pytest.mark.parametrize("count", [1, 2, 500])
def test_models_that_are_always_right_leave_some_doubt(count):
    perfect, sources = accuracy(np.ones(1000, bool)), [f"p{n % count}" for n in range(1000)]
    figure, gap = interval(perfect, sources), gap_interval(perfect, perfect, sources)
    assert figure == pytest.approx((1, count / (count + 1.96**2), 1), abs=1e-4)
    assert -1 <= gap.low < gap.value == 0 < gap.high <= 1


@pytest.mark.parametrize("sharpness", [0.1, 1, 10])
def test_changed_labels_are_the_suspects_however_the_scores_are_calibrated(sharpness):
    truth = np.arange(200) % 4
    margins = 6 * np.eye(4)[truth] + np.random.default_rng(0).normal(0, 0.5, (200, 4))
    margins[5, 1] -= 2
    scores, given = softmax(sharpness * margins, 1), truth.copy()
    assert suspects(scores, np.eye(4, dtype=bool)[given]) == []
    given[[5, 7]] = 2
    assert suspects(scores, np.eye(4, dtype=bool)[given]) == [Suspect(7, 3, 2), Suspect(5, 1, 2)]


def test_of_several_labels_a_missing_one_and_one_too_many_are_suspect():
    truth = (np.arange(80)[:, None] >> np.arange(4)) % 2 == 1
    truth[:, 3] = False
    scores, given = (
        expit(np.where(truth, 3, -3) + np.random.default_rng(0).normal(0, 0.5, truth.shape)),
        truth.copy(),
    )
    assert suspects(scores, given) == []
    given[3, 1], given[1, 2] = False, True
    assert set(suspects(scores, given)) == {Suspect(3, 1, -1), Suspect(1, -1, 2)}


def test_a_model_that_has_learned_next_to_nothing_suspects_no_label():
    targets = np.eye(4, dtype=bool)[np.arange(400) % 4]
    assert suspects(softmax(0.3 * targets + np.random.default_rng(0).normal(size=(400, 4)), 1), targets) == []
