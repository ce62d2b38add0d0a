"""Finding the filters that a model relies on most, and what they respond to in some clips."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.clips import ClipFeatures, ClipReader, find_clips
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.pooling import OrderAwarePooling
from ocp_mmaction.video import VideoSettings

MOST_CLIPS = 100
_FILTERS, _RESPONSES = 8, 6  # how many are shown: in all, and for each filter
# By the last parts of a layer's name in the head.
_LAYERS = {"bank": "fixed bank", "first.pooling": "first layer", "second.pooling": "second layer"}


@dataclass(frozen=True, eq=False)
class Response:
    """A clip's strongest window for one filter.

    Attributes:
        strength: The filter's response to it.
        start: When it starts, in `unit`.
        signal: The filter's channel in the window, and for a window's length on either side.
        video: How the frames at `path` were read, if it has frames.
    """

    path: Path
    strength: float
    start: float
    end: float
    unit: str
    signal: np.ndarray
    video: VideoSettings | None


@dataclass(frozen=True, eq=False)
class Filter:
    """One filter of one channel.

    Attributes:
        offsets: The step that each tap reads, counted from the window's start.
        speaks_for: The class whose score the strongest response raises most.
        responses: The strongest first, at most one for each clip.
    """

    layer: str
    channel: int
    taps: np.ndarray
    offsets: np.ndarray
    speaks_for: str
    responses: list[Response]


class _Call(NamedTuple):
    """What a layer was given for one clip, and what it made of it."""

    x: Tensor
    pooled: Tensor


class _Place(NamedTuple):
    """Which filter of which channel of which layer."""

    kind: str
    layer: OrderAwarePooling
    number: int
    channel: int

    @property
    def offsets(self) -> np.ndarray:
        return np.arange(self.layer.interval) * self.layer.dilations[self.number]

    def pick(self, pooled: Tensor) -> Tensor:
        """Its value in each segment."""
        return _maxima(self.layer, pooled)[:, self.number, self.channel]


def read_some_clips(reader: ClipReader, inputs: Sequence[Path]) -> list[ClipFeatures]:
    """The features of at most `MOST_CLIPS` of these clips, spread evenly over them."""
    paths = list(dict.fromkeys(clip for path in inputs for clip in find_clips(path, reader.model)))
    if len(paths) < 2:
        raise InputError("A filter is judged by how clips differ. Give several, such as the training clips.")
    if len(paths) > MOST_CLIPS:
        say(f"Looking at {MOST_CLIPS} of the {len(paths):,} clips")
        paths = [paths[row] for row in np.linspace(0, len(paths) - 1, MOST_CLIPS, dtype=int)]
    clips = []
    for _, clip in reader.read(paths):
        if isinstance(clip, InputError):
            raise clip
        clips.append(clip)
    return sorted(clips, key=lambda clip: clip.path)


def strongest_filters(model: FeatureRecognizer, clips: Sequence[ClipFeatures]) -> list[Filter]:
    """Of each kind of layer, the filters that add most to these clips' winning scores."""
    layers = {
        name: each for name, each in model.cls_head.named_modules() if isinstance(each, OrderAwarePooling)
    }
    if not layers:
        raise InputError("The model has no order-aware head, and so no filters to draw.")
    by_kind = defaultdict(list)
    for name, evidence in _evidence(model, layers, clips).items():
        kind = next((title for ending, title in _LAYERS.items() if name.endswith(ending)), "paper's layer")
        sizes, cells = evidence.flatten().topk(min(_FILTERS, evidence.numel()))
        for size, cell in zip(sizes.tolist(), cells.tolist(), strict=True):
            by_kind[kind].append((size, _Place(kind, layers[name], *divmod(cell, evidence.shape[1]))))
    places = [
        place
        for found in by_kind.values()
        for _, place in sorted(found, key=lambda pair: -pair[0])[: _FILTERS // len(by_kind)]
    ]
    by_clip = [_responses(model, places, clip) for clip in clips]
    return [_describe(model, place, clips, own) for place, *own in zip(places, *by_clip, strict=True)]


def _run(
    model: FeatureRecognizer, layers: Sequence[OrderAwarePooling], clip: ClipFeatures
) -> tuple[Tensor, list[_Call]]:
    """A clip's centred scores, which can be differentiated by each layer's values, and the layers' calls."""
    calls: dict[Any, _Call] = {}

    def note(layer: OrderAwarePooling, inputs: tuple[Tensor, ...], pooled: Tensor) -> None:
        calls[layer] = _Call(inputs[0].detach(), pooled.requires_grad_())

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(note))
        [scores] = clip.batch(model).map(model.cls_head)
    return scores - scores.mean(), [calls[layer] for layer in layers]


def _maxima(layer: OrderAwarePooling, pooled: Tensor) -> Tensor:
    """The values that are a layer's own maxima, as `(segments, filters, channels)`."""
    shape = (sum(layer.pyramid), layer.num_filters, layer.in_channels)
    return pooled[0, : int(np.prod(shape))].unflatten(0, shape)


def _evidence(
    model: FeatureRecognizer, layers: dict[str, OrderAwarePooling], clips: Sequence[ClipFeatures]
) -> dict[str, Tensor]:
    """For each layer, `(filters, channels)`: how a value covaries with its worth to the winner."""
    sums: dict[str, Any] = defaultdict(float)
    for clip in clips:
        scores, calls = _run(model, list(layers.values()), clip)
        slopes = torch.autograd.grad(scores.max(), [call.pooled for call in calls])
        for (name, layer), call, slope in zip(layers.items(), calls, slopes, strict=True):
            value, worth = (_maxima(layer, each.detach()).cpu().double() for each in (call.pooled, slope))
            sums[name] += torch.stack([value * worth, value, worth]) / len(clips)
    return {name: (both - value * worth).sum(dim=0) for name, (both, value, worth) in sums.items()}


@torch.no_grad()
def _responses(model: FeatureRecognizer, places: Sequence[_Place], clip: ClipFeatures) -> list[Response]:
    """Each filter's strongest window in a clip."""
    layers = list(dict.fromkeys(place.layer for place in places))
    calls = dict(zip(layers, _run(model, layers, clip)[1], strict=True))
    starts = {layer: layer.locate(calls[layer].x)[1] for layer in layers}
    responses = []
    for place in places:
        strength, segment = place.pick(calls[place.layer].pooled).max(dim=0)
        first, size = int(place.pick(starts[place.layer])[segment]), int(place.offsets[-1]) + 1
        signal = calls[place.layer].x[0, :, place.channel].float().cpu().numpy()
        # A layer's steps cover the clip evenly, whether they are its frames or fewer.
        steps = np.array([first, first + size]) * (len(clip.edges) - 1) / len(signal)
        start, end = np.interp(steps, np.arange(len(clip.edges)), clip.edges).tolist()
        around = signal.take(np.arange(first - size, first + 2 * size), mode="clip")  # as the filter reads it
        responses.append(Response(clip.path, float(strength), start, end, clip.unit, around, clip.video))
    return responses


def _describe(
    model: FeatureRecognizer, place: _Place, clips: Sequence[ClipFeatures], responses: Sequence[Response]
) -> Filter:
    order = sorted(range(len(clips)), key=lambda row: -responses[row].strength)
    scores, [call] = _run(model, [place.layer], clips[order[0]])
    slopes = [torch.autograd.grad(score, call.pooled, retain_graph=True)[0] for score in scores]
    holds_it = place.pick(call.pooled) == place.pick(call.pooled).max()  # the strongest window's segments
    label = int(torch.stack([place.pick(slope)[holds_it].sum() for slope in slopes]).argmax())
    taps = place.layer.filters.weight[place.channel * place.layer.num_filters + place.number, 0]
    return Filter(
        place.kind,
        place.channel,
        taps.detach().cpu().numpy(),
        place.offsets,
        model.description.classes[label],
        [responses[row] for row in order[:_RESPONSES]],
    )
