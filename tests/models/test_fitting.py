import copy
from dataclasses import replace

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import OrderAwareConvHead
from ocp_mmaction.models.examples import Examples
from ocp_mmaction.models.fitting import fit_head
from ocp_mmaction.models.preprocessor import FeatureBatch, Padded
from ocp_mmaction.models.videos import Videos
from ocp_mmaction.pooling import cpu
from tests.models.labelled import examples_of
from tests.versions import needs_export


def padded(clips):
    return pad_sequence(clips, True, torch.nan), torch.tensor([len(clip) for clip in clips])


def new_head(channels, classes=2, multi_class=False, **learning):
    learning = dict(networks=2, steps=80) | learning
    options = dict(pad_ends=True, with_mean=True, multi_class=multi_class, learning=learning)
    return OrderAwareConvHead(classes, channels, 4, 4, **options).eval()


def fit(clips, labels, head=None, **learning):
    def read(rows):
        for part in torch.tensor(rows).split(16):
            yield FeatureBatch([Padded(*padded([clips[row] for row in part]), list(range(len(part))))])

    examples = labels if isinstance(labels, Examples) else examples_of(labels, 2)
    head = head or new_head(clips[0].shape[1], examples.targets.shape[1], examples.multi_label, **learning)
    torch.manual_seed(0)
    return head, fit_head(head, Videos(read, examples))


def accuracy(head, clips, labels):
    return float((head(*padded(clips)).argmax(dim=1) == labels).float().mean())


def in_step(count, seed):
    """Two channels move together or against each other. No channel alone tells which, and units differ."""
    torch.manual_seed(seed)
    labels, clips = torch.arange(count) % 2, []
    for label in labels:
        clip = torch.randn(int(torch.randint(12, 20, ())), 3)
        clip[:, 1] = (2 * label - 1) * clip[:, 0] + 0.3 * clip[:, 1]
        clips.append(clip * torch.tensor([1, 1e3, 1e-3]) + torch.tensor([50, 0, 1]))
    return clips, labels


@pytest.fixture(scope="module")
def learned():
    return fit(*in_step(120, seed=1))


def test_networks_learn_what_no_channel_shows_alone_and_held_out_videos_say_so(learned):
    head, found = learned
    examples = examples_of(in_step(120, seed=1)[1], 2)
    assert examples.accuracy(found.before) < 0.7 < 0.9 < examples.accuracy(found.held_out)
    assert max(found.shares, key=found.shares.get) == "networks"
    assert accuracy(head, *in_step(200, seed=2)) > 0.95


def test_the_filters_change_shape_by_their_gradient_and_by_nothing_else(learned, monkeypatch):
    def likeness_to_start(head):
        layers = zip(head.pooling.branches.networks[0].children(), start.children(), strict=True)
        pairs = [(each.pooling.filters.weight for each in pair) for pair in list(layers)[:2]]
        return [float(torch.cosine_similarity(*pair, dim=2).mean()) for pair in pairs]

    start = fit(*in_step(120, seed=1), filters=False)[0].pooling.branches.networks[0]
    assert max(likeness_to_start(learned[0])) < 0.99
    monkeypatch.setattr(cpu, "filter_gradients", lambda *args: [each.zero_() for each in args[-2:]])
    assert min(likeness_to_start(fit(*in_step(120, seed=1))[0])) > 0.9999


def test_going_on_from_a_fitted_head_keeps_its_layer_and_teaches_the_branches_the_new_videos(learned):
    head, (clips, labels) = copy.deepcopy(learned[0]), in_step(120, seed=6)
    fit(clips, 1 - labels, head)
    assert torch.equal(head.fc_cls.weight, learned[0].fc_cls.weight)
    assert accuracy(head, *in_step(200, seed=2)) < 0.1


def test_a_video_scores_the_same_alone_and_in_a_padded_batch(learned):
    clips = [torch.randn(length, 3) for length in (1, 7, 32, 150)]
    alone = torch.cat([learned[0](clip[None]) for clip in clips])
    torch.testing.assert_close(learned[0](*padded(clips)), alone, rtol=1e-3, atol=1e-2)


def test_branches_travel_with_the_weights_in_both_directions(learned):
    head, batch = learned[0], padded(in_step(4, seed=3)[0])
    plain = OrderAwareConvHead(2, 3, 4, 4, pad_ends=True, with_mean=True).eval()
    without, expected = copy.deepcopy(plain.state_dict()), plain(*batch)
    plain.load_state_dict(head.state_dict())
    assert torch.equal(plain(*batch), head(*batch))
    plain.load_state_dict(without)
    assert torch.equal(plain(*batch), expected)


def test_a_checkpoint_that_lacks_part_of_a_branch_does_not_predict(learned):
    state = {name: each for name, each in learned[0].state_dict().items() if "1.second.mix" not in name}
    head = new_head(3)
    head.load_state_dict(state, strict=False)
    with pytest.raises(InputError, match=r"second\.mix\.weight is missing"):
        head(torch.zeros(1, 5, 3))


@needs_export
def test_a_head_with_branches_exports_for_any_batch_and_length(learned, tmp_path):
    head, free = learned[0], torch.export.Dim.DYNAMIC
    example = padded(in_step(3, seed=3)[0])
    program = torch.export.export(head, example, dynamic_shapes=({0: free, 1: free}, {0: free}))
    assert not any("ocp_mmaction" in str(node.target) for node in program.graph.nodes)
    batch = padded([clip.repeat(times, 1) for times, clip in enumerate(in_step(4, seed=4)[0], start=1)])
    torch.testing.assert_close(program.module()(*batch), head(*batch), rtol=1e-3, atol=1e-2)
    onnxruntime = pytest.importorskip("onnxruntime")
    torch.onnx.export(program).save(tmp_path / "head.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "head.onnx")
    [scores] = session.run(None, {"x": batch[0].numpy(), "lengths": batch[1].numpy()})
    torch.testing.assert_close(torch.from_numpy(scores), head(*batch), rtol=1e-3, atol=1e-2)


def test_several_labels_are_learned_apart():
    def both(count, seed):
        (first, one), (second, other) = in_step(count, seed), in_step(count, seed + 1)
        order = torch.randperm(count)
        clips = [torch.cat([a[:12], second[row][:12]], dim=1) for a, row in zip(first, order, strict=True)]
        return clips, torch.stack([one, other[order]], dim=1).bool()

    clips, targets = both(160, seed=1)
    everyone = torch.ones(160, dtype=torch.bool)
    head, _ = fit(clips, Examples(targets, torch.arange(160), everyone, ~everyone, multi_label=True))
    clips, targets = both(100, seed=5)
    assert ((head(*padded(clips)) > 0) == targets).float().mean() > 0.9


@pytest.mark.parametrize("steps", [(10, 10), (50, 50)])
def test_length_is_not_a_class(steps):
    def videos(idle_steps, hop_steps):
        idle = [torch.randn(idle_steps, 64) for _ in range(60)]
        return idle + [torch.randn(hop_steps, 64) + hop for _ in range(60)], torch.arange(120) // 60

    torch.manual_seed(0)
    hop = 0.3 * torch.randn(64)
    assert accuracy(fit(*videos(50, 10))[0], *videos(*steps)) >= 0.95


def test_noise_and_tiny_sets_get_no_networks():
    torch.manual_seed(0)
    clips, labels = list(torch.randn(120, 10, 4)), torch.arange(120) % 2
    assert "learned nothing" in fit(clips, labels)[1].remark
    head, found = fit(clips[:12], labels[:12])
    assert "too few" in found.remark
    assert head.pooling.branches is None


def test_a_few_validation_videos_do_not_stop_the_learning():
    clips, labels = in_step(124, seed=1)
    examples = examples_of(labels, 2, torch.arange(124).clamp(max=120))
    head, _ = fit(clips, replace(examples, validation=torch.arange(124) >= 120))
    assert accuracy(head, *in_step(200, seed=2)) > 0.95


def test_thirty_videos_are_enough_to_learn_from():
    assert accuracy(fit(*in_step(30, seed=1))[0], *in_step(200, seed=2)) > 0.85


@pytest.mark.parametrize(("learning", "learns"), [(True, True), ({}, True), (False, False), (None, False)])
def test_learning_is_a_switch_too(learning, learns):
    assert (OrderAwareConvHead(2, 3, learning=learning).learning is not None) == learns


def test_features_that_were_made_with_the_labels_get_no_branches():
    clips, labels = in_step(120, seed=1)
    head, found = fit(clips, replace(examples_of(labels, 2), unseen=torch.arange(120) >= 90))
    assert head.pooling.branches is None
    assert "seen the labels" in found.remark
