import numpy as np
import pytest
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.examples import Examples
from ocp_mmaction.models.familiarity import Familiarity, Gauge
from ocp_mmaction.models.fitting import fit_head
from ocp_mmaction.models.videos import Videos


def draw_clips(labels, rng, width=12):
    """Class k raises channel k through the clip. Every clip has its own offsets."""
    clips = rng.normal(0, 0.3, (len(labels), 10, width)) + rng.normal(0, 0.3, (len(labels), 1, width))
    clips[np.arange(len(labels)), :, labels] += np.linspace(0, 2, 10)
    return clips.astype(np.float32)


def batch_of(model, clips):
    data = dict(inputs=dict(features=list(clips)), data_samples=[{}] * len(clips))
    return model.data_preprocessor(data)["inputs"]


def fitted(count, multi_label=False):
    model = FeatureRecognizer(
        dict(type="OrderAwareConvHead", in_channels=12, num_classes=4, interval=4)
    ).eval()
    labels, groups = np.arange(count) % 4, torch.arange(count)
    clips = draw_clips(labels, np.random.default_rng(0))
    examples = Examples(torch.eye(4).bool()[labels], groups, groups >= 0, groups < 0, multi_label)
    videos = Videos(lambda rows: iter([batch_of(model, clips[list(rows)])]), examples)
    scores = fit_head(model.cls_head, videos).held_out
    model.familiarity = Familiarity.fit(videos, [12], scores, scores)
    return model


@pytest.fixture(scope="module")
def model():
    return fitted(400)


@torch.no_grad()
def familiarity(model, clips):
    batch = batch_of(model, clips)
    return model.familiarity.of_clips(batch, model.scores(batch)).numpy()


def test_nineteen_new_clips_in_twenty_pass_and_most_of_another_class_do_not(model):
    rng = np.random.default_rng(1)
    assert (familiarity(model, draw_clips(np.arange(2000) % 4, rng)) >= 0).mean() == pytest.approx(
        0.95, abs=0.025
    )
    assert (familiarity(model, draw_clips(np.full(200, 7), rng)) >= 0).mean() < 0.2


def test_features_beyond_the_training_range_are_unfamiliar_though_the_classifier_is_sure(model):
    loud = 5 * draw_clips(np.arange(40) % 4, np.random.default_rng(1))
    assert model.scores(batch_of(model, loud)).softmax(dim=1).amax(dim=1).min() > 0.99
    assert (familiarity(model, loud) < 0).all()


def test_a_source_is_never_judged_by_a_pattern_of_its_own():
    """Each source has its own runner-up, which only a pattern that has seen the source could expect."""
    sources = torch.arange(60) // 20
    scores = 8 * torch.eye(4)[0] + 6 * torch.eye(4)[1 + sources]
    targets = torch.eye(4).bool()[[0] * 60]
    apart, mixed = (Gauge.fit(scores, targets, groups) for groups in (sources, torch.arange(60)))
    assert apart(scores).min() > mixed(scores).max() + 0.5


def test_clips_that_all_score_alike_leave_room_for_one_that_scores_a_little_lower():
    scores = 10 * torch.eye(3)[torch.arange(30) % 3]
    gauge = Gauge.fit(scores, scores > 0, torch.arange(30))
    assert (gauge(torch.tensor([[9.0, 0.5, 0], [5, 4, 0]])) > 0).tolist() == [True, False]


@pytest.mark.parametrize(("count", "multi_label"), [(18, False), (40, True)])
def test_too_few_clips_or_independent_classes_give_none(count, multi_label):
    assert fitted(count, multi_label).familiarity is None


def test_it_travels_with_the_weights_and_earlier_ones_have_none(model):
    state, other = model.state_dict(), fitted(20)
    clips = draw_clips(np.arange(8), np.random.default_rng(1))
    other.load_state_dict(state)
    np.testing.assert_array_equal(familiarity(other, clips), familiarity(model, clips))
    with pytest.raises(InputError, match="whole checkpoint"):
        other.load_state_dict(
            {name: each for name, each in state.items() if name != "familiarity.range.most"}
        )
    other.load_state_dict({name: each for name, each in state.items() if "familiarity" not in name})
    assert other.familiarity is None
