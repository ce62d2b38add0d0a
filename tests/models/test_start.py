from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn import functional as F

from ocp_mmaction.models import GlobalFisherFusion
from ocp_mmaction.models.ridge import ridge_classifier
from ocp_mmaction.models.start import find_start, search
from tests.models.labelled import examples_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sample(count=60, signal=1.0, labels=None):
    labels = torch.arange(count) % 3 if labels is None else labels
    x = torch.randn(len(labels), 20) + signal * 2 * F.one_hot(labels, 20)
    return x / 20**0.5, examples_of(labels, 3, torch.arange(len(labels)) // 4)


@pytest.mark.parametrize("count", [18, 60], ids=["wide", "narrow"])
def test_the_start_and_its_held_out_scores_are_those_of_scikit_learn_s_balanced_ridge_regression(count):
    x, examples = sample(labels=(torch.arange(count) % 6).clamp(max=2))
    with_ones, weights = F.pad(x, (0, 1), value=1).numpy(), compute_sample_weight("balanced", examples.labels)

    def refitted(rows):
        return Ridge(0.5, fit_intercept=False).fit(with_ones[rows], examples.targets[rows], weights[rows])

    weight, bias, held_out = ridge_classifier(x, 0.5, examples)
    np.testing.assert_allclose(F.linear(x, weight, bias), refitted(slice(None)).predict(with_ones), atol=1e-4)
    for group in examples.groups.unique():
        held = (examples.groups == group).numpy()
        np.testing.assert_allclose(held_out[held], refitted(~held).predict(with_ones[held]), atol=1e-4)


def test_many_videos_of_few_values_are_fitted_without_their_products():
    x, examples = sample(200_000)  # those would take 160 GB
    weight, bias, held_out = ridge_classifier(x, 0.5, examples)
    torch.testing.assert_close(held_out.float(), F.linear(x, weight, bias), atol=0.01, rtol=0)


def test_the_search_favours_the_part_that_helps_unseen_videos_over_one_that_saw_the_labels():
    (honest, examples), (noise, _) = sample(240), sample(240, signal=0)
    unseen = examples.groups % 2 == 0
    leaked = noise + F.one_hot(examples.labels, 20) * ~unseen[:, None]
    grams = torch.stack([part @ part.T for part in (honest, leaked)])
    fooled, _ = search(grams, torch.ones(2), examples)
    found, _ = search(grams, torch.ones(2), replace(examples, unseen=unseen))
    assert found[0] > max(0.5, fooled[0])


def with_validation(examples, first):
    validation = torch.arange(len(examples)) >= first
    return replace(examples, validation=validation, groups=examples.groups.clamp(max=examples.groups[first]))


def test_validation_videos_make_the_choice_and_are_not_fitted_on():
    (steady, examples), (noise, _) = sample(240, signal=0.7), sample(240, signal=0)
    examples = with_validation(examples, 160)
    # The second stream tells the training videos' classes perfectly, and those of new videos not at all.
    x = torch.cat([steady, noise + F.one_hot(examples.labels, 20) * ~examples.validation[:, None]], dim=1)
    starts = [find_start(x[:count].clone(), (20, 20), [1], examples[:count]) for count in (160, 240)]
    reliance = [start.weight[:, 20:].norm() / start.weight[:, :20].norm() for start in starts]
    assert reliance[1] < reliance[0] / 3
    scores = F.linear(x[160:] - starts[1].mean, starts[1].weight, starts[1].bias)
    torch.testing.assert_close(scores, starts[1].held_out[160:], atol=1e-4, rtol=0)
    # Whatever the validation videos hold, the weights lie in the span of the training videos.
    x[:160, 5] = 0
    assert find_start(x, (20, 20), [1], examples).weight[:, 5].eq(0).all()


@pytest.mark.parametrize("width", [20, 2000])
def test_rare_classes_are_not_given_up_whether_or_not_the_fit_is_exact(width):
    def videos(*counts):
        labels = torch.repeat_interleave(torch.tensor(counts))
        return torch.randn(len(labels), width) + means[labels], labels

    means, recalls = torch.randn(3, width) * 2.5 / width ** (0.5 if width == 20 else 0.37), []
    new, truth = videos(200, 200, 200)
    for counts in ((10, 10, 10), (400, 10, 10)):
        x, labels = videos(*counts)
        start = find_start(x, [width], [1], examples_of(labels, 3))
        recalls.append(
            (F.linear(new - start.mean, start.weight, start.bias).argmax(1) == truth).float().mean()
        )
    assert recalls[1] > recalls[0] - 0.03 > 0.6


def test_fusion_has_scikit_learn_s_margins_and_trusts_the_better_side():
    x, examples = sample(120)
    mixes = []
    for head_scores in (4.0 * examples.targets, 4 * torch.randn(120, 3)):
        fusion = GlobalFisherFusion(3, 20, cost=1)
        fusion.fit(x, examples, head_scores)
        mixes.append(fusion.mix[0] / fusion.mix[1])
    expected = OneVsRestClassifier(SVC(C=1, kernel="linear")).fit(x, examples.labels).decision_function(x)
    np.testing.assert_allclose(fusion.margins(x), expected, atol=5e-3)
    assert mixes[0] > 3 * mixes[1]


def test_fusion_s_machines_never_see_validation_videos():
    x, examples = sample(120)
    fusions = [GlobalFisherFusion(3, 20), GlobalFisherFusion(3, 20)]
    fusions[0].fit(x[:60], examples[:60], torch.zeros(60, 3))
    fusions[1].fit(x, with_validation(examples, 60), torch.zeros(120, 3))
    torch.testing.assert_close(fusions[0].weight, fusions[1].weight, atol=1e-3, rtol=1e-3)
