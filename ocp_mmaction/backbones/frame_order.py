"""Making a stock config's pipelines sample frames in order, and alike in training and testing."""

from collections.abc import Iterator
from typing import Any

from mmengine.logging import print_log

from ocp_mmaction.backbones.samplers import OrderedUniformSampleFrames
from ocp_mmaction.errors import InputError
from ocp_mmaction.registered.blocks import datasets_in

_ORDERED = OrderedUniformSampleFrames.__name__
_SAMPLERS = ("SampleFrames", "DenseSampleFrames", "UniformSample", "UniformSampleFrames", _ORDERED)
# Each step that wraps a short video round by default, and the setting that stops it.
_UNWRAPPED = {
    "SampleFrames": ("out_of_bound_opt", "repeat_last"),
    "DenseSampleFrames": ("out_of_bound_opt", "repeat_last"),
    "UniformSampleFrames": ("type", _ORDERED),
    "PadTo": ("mode", "zero"),
}
# Their clips do not follow one another, so they cannot be a 2-D backbone's steps.
_UNORDERED_CLIPS = ("DenseSampleFrames", "UniformSampleFrames", _ORDERED)


def type_name(block: dict[str, Any]) -> str:
    """The class that a config block names, as a string with or without a scope or as the class itself."""
    kind = block.get("type", "")
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]


def keep_frame_order(cfg: Any) -> None:
    """Correct the frame samplers of a config in place, or refuse one that cannot be corrected."""
    is_2d = type_name(cfg["model"]).endswith("2D")
    segments = cfg["model"]["cls_head"].get("num_segments")
    if is_2d and segments is None:
        return  # building the model says what to set
    for where, _, step in _steps(cfg):
        _stop_wrapping(where, step)
    samplers = [
        (where, dataset, step) for where, dataset, step in _steps(cfg) if type_name(step) in _SAMPLERS
    ]
    # A 2-D backbone takes a clip of optical flow as one image.
    flow = any(dataset.get("modality") == "Flow" for _, dataset, _ in samplers)
    for where, _, sampler in samplers:
        if is_2d and (flow or sampler.get("clip_len") == 1):
            _sample_segments(where, sampler, segments)
        elif sampler.get("clip_len") != (steps := segments if is_2d else samplers[0][2].get("clip_len")):
            raise InputError(
                f"{where} samples clips of {sampler.get('clip_len')} frames, but the head learns the order "
                f"of {steps}. Set clip_len={steps} in its {type_name(sampler)}."
            )


def _steps(cfg: Any) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each step of every pipeline, after its place in the config and its dataset. Training's come first."""
    loaders = ("train_dataloader", "val_dataloader", "test_dataloader")
    datasets = [(name, dataset) for name in loaders for dataset in datasets_in(cfg.get(name))]
    for where, dataset in [*datasets, ("test_pipeline", dict(pipeline=cfg.get("test_pipeline")))]:
        for step in dataset.get("pipeline") or ():
            if isinstance(step, dict):
                yield where, dataset, step


def _stop_wrapping(where: str, step: dict[str, Any]) -> None:
    if type_name(step) not in _UNWRAPPED:
        return
    name, value = _UNWRAPPED[type_name(step)]
    if step.get(name) == "loop":
        raise InputError(
            f"{type_name(step)} in {where} wraps a short video round, which breaks its order. "
            f"Set {name}={value!r}."
        )
    _set(where, step, name, value)


def _sample_segments(where: str, sampler: dict[str, Any], segments: int) -> None:
    """Each clip is one step of a 2-D backbone."""
    if type_name(sampler) in _UNORDERED_CLIPS:
        raise InputError(f"The sampler in {where} does not give its clips in order. Use SampleFrames.")
    if where != "train_dataloader":
        _set(where, sampler, "num_clips", segments)
    elif (clips := sampler.get("num_clips", 1)) != segments:
        raise InputError(
            f"{where} samples {clips} frames, but cls_head.num_segments is {segments}. "
            f"Set num_segments={clips}, or num_clips={segments} in its {type_name(sampler)}."
        )
    elif "keep_tail_frames" not in sampler:
        # Otherwise training sees only the first 8 of 15 frames, and a video of 4 ends on its first frame.
        _set(where, sampler, "keep_tail_frames", True)


def _set(where: str, sampler: dict[str, Any], name: str, value: object) -> None:
    if sampler.get(name) != value:
        print_log(f"To keep the frames' order, {type_name(sampler)} in {where} now has {name}={value!r}.")
        sampler[name] = value
