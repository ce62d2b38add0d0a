import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from torch.nn import functional as F

from ocp_mmaction.models import GlobalFisherFusion
from ocp_mmaction.models.start import Examples, held_out_scores, ridge_classifier, search


def sample(count=60, signal=1.0):
    labels = torch.arange(count) % 3
    x = torch.randn(count, 20) + signal * 2 * F.one_hot(labels, 20)
    return x / 20**0.5, Examples(labels, torch.arange(count) // 4, torch.ones(count, dtype=torch.bool), 3)


def sklearn_ridge(x, labels, new):
    with_ones = lambda rows: F.pad(rows, (0, 1), value=1).numpy()  # noqa: E731
    return Ridge(0.5, fit_intercept=False).fit(with_ones(x), np.eye(3)[labels]).predict(with_ones(new))


def test_the_start_is_scikit_learn_s_ridge_regression():
    torch.manual_seed(0)
    x, examples = sample()
    found = F.linear(x, *ridge_classifier(x, 0.5, examples))
    np.testing.assert_allclose(found, sklearn_ridge(x, examples.labels, x), atol=1e-4)


def test_held_out_scores_are_those_of_refitting_without_each_group():
    torch.manual_seed(0)
    x, examples = sample()
    found = held_out_scores((x @ x.T).double(), 0.5, examples)
    for group in examples.groups.unique():
        held = examples.groups == group
        np.testing.assert_allclose(
            found[held], sklearn_ridge(x[~held], examples.labels[~held], x[held]), atol=1e-4
        )


def test_the_search_favours_the_part_that_helps_unseen_videos_over_one_that_saw_the_labels():
    torch.manual_seed(0)
    (honest, examples), (noise, _) = sample(240), sample(240, signal=0)
    unseen = examples.groups % 2 == 0
    leaked = noise + F.one_hot(examples.labels, 20) * ~unseen[:, None]
    grams = torch.stack([part @ part.T for part in (honest, leaked)])
    fooled = search(grams, torch.ones(2), examples).shares
    found = search(grams, torch.ones(2), Examples(examples.labels, examples.groups, unseen, 3)).shares
    assert found[0] > max(0.5, fooled[0])


def test_fusion_has_scikit_learn_s_margins_and_trusts_the_better_side():
    torch.manual_seed(0)
    x, examples = sample(120)
    x, right = x.float(), 4.0 * F.one_hot(examples.labels[examples.search_rows()])
    mixes = []
    for head_scores in (right, 4 * torch.randn(120, 3)):
        fusion = GlobalFisherFusion(3, 20, cost=1)
        fusion.fit(x, examples, head_scores)
        mixes.append(fusion.mix[0] / fusion.mix[1])
    expected = OneVsRestClassifier(SVC(C=1, kernel="linear")).fit(x, examples.labels).decision_function(x)
    np.testing.assert_allclose(fusion.margins(x), expected, atol=5e-3)
    assert mixes[0] > 3 * mixes[1]
