"""Everything that decides which features a video gets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from typing_extensions import Self

from ocp_mmaction.errors import InputError, checked_count, checked_switch
from ocp_mmaction.trajectories import TrackSettings
from ocp_mmaction.video import VideoSettings

Settings = TypeVar("Settings")
_TAKEN_NAMES = ("appearance", "motion", "flow", "global", "trajectories", "times", "edges", "features")


def build_settings(kind: type[Settings], values: Mapping[str, Any], where: str) -> Settings:
    """Make a settings dataclass from the config block at `where`, refusing names that it lacks."""
    if not isinstance(values, Mapping):
        raise InputError(f"{where} is {values!r}, but holds settings. Set one, as in {where}.NAME=VALUE.")
    known = [item.name for item in fields(kind)]  # type: ignore[arg-type]
    for name in values:
        if name not in known:
            raise InputError(f"{where}.{name} is not a setting. Choose from: {', '.join(known)}.")
    return kind(**values)


def _check_counts(settings: object, **lowest: int) -> None:
    """Check the named fields, and make them plain integers, which JSON can hold."""
    for name, least in lowest.items():
        object.__setattr__(settings, name, checked_count(name, getattr(settings, name), least))


@dataclass(frozen=True)
class AppearanceSettings:
    """A frozen network.

    Attributes:
        model: A timm model's name; a video model of transformers, as OWNER/NAME or a folder; or the config
            file of an mmaction2 recognizer.
        weights: A local weights file, in place of the model hub's. For a recognizer, its checkpoint.
        size: Side in pixels of the square that a frame is resized to.
        grid: Also keep the last feature map, averaged over this many cells a side.
        precision: "int8" is for transformers, whose time goes into linear layers. "auto" is that for X-CLIP,
            which is known to bear it, and otherwise bfloat16 where the hardware has it, or float32.
        frames: The steps that a video network reads at once, if not as many as it was trained on.
        crop: Show it the square in the middle of each frame, where otherwise all is squeezed into one.
    """

    model: str = "vgg16.tv_in1k"
    weights: str | None = None
    size: int = 224
    grid: int = 0
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"
    frames: int | None = None
    crop: bool = False

    def __post_init__(self) -> None:
        _check_counts(self, size=16, grid=0)
        checked_switch("crop", self.crop)
        if self.frames is not None:
            _check_counts(self, frames=1)
        if self.precision not in ("auto", "float32", "bfloat16", "int8"):
            raise InputError(f"precision must be auto, float32, bfloat16 or int8, not {self.precision!r}.")
        # A checkpoint keeps these, and is opened from other folders.
        if self.weights is not None:
            object.__setattr__(self, "weights", _anchored(self.weights))
        scheme, place = re.fullmatch(r"(local-dir:|)(.*)", str(self.model), re.DOTALL).groups()  # type: ignore[union-attr]
        is_local = scheme or place.endswith(".py") or place.startswith((".", "~"))
        is_local = is_local or ("/" in place and Path(place).is_dir())
        object.__setattr__(self, "model", scheme + (_anchored(place) if is_local else place))

    @property
    def library(self) -> Literal["timm", "transformers", "mmaction2"]:
        """Where the network comes from, by the form of its name."""
        if re.match(r"hf[-_]hub:|local-dir:|timm/", self.model):
            return "timm"
        if self.model.endswith(".py"):
            return "mmaction2"
        return "transformers" if Path(self.model).name != self.model else "timm"


def _anchored(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute())


@dataclass(frozen=True)
class MotionSettings:
    """Trajectories and their encoder.

    Attributes:
        tracks: The tracker's settings.
        boxes: A folder of human boxes, one `<video's stem>.bb` a video, kept out of camera motion.
        gaussians: Most components in each descriptor's mixture.
        samples: Most trajectories that PCA and the mixtures are fitted on.
        position: Model each trajectory's place in the frame along with its descriptors.
        mirror: Count each trajectory's mirror image too. Left and right can then not be told apart.
        channels: Most values that a frame's Fisher vector is reduced to.
        reduction: How: by class "signatures", or for comparison by "pca" or "random" groups.
            With None, frames get no motion features, and there is only the video's global vector.
        fit_videos: Most training videos that the encoder is fitted on.
        seed: Seed of the choice of those videos and of the fit.
        keep_trajectories: Store every video's trajectories, so that a new encoder never tracks again.
    """

    tracks: TrackSettings = field(default_factory=TrackSettings)
    boxes: str | None = None
    gaussians: int = 256
    samples: int = 256_000
    position: bool = False
    mirror: bool = False
    channels: int = 4096
    reduction: Literal["signatures", "pca", "random"] | None = "signatures"
    fit_videos: int = 1000
    seed: int = 0
    keep_trajectories: bool = False

    def __post_init__(self) -> None:
        _check_counts(self, gaussians=1, samples=1, channels=1, fit_videos=1, seed=0)
        for name in ("position", "mirror", "keep_trajectories"):
            checked_switch(name, getattr(self, name))
        if self.reduction not in ("signatures", "pca", "random", None):
            raise InputError(f"reduction must be signatures, pca, random or None, not {self.reduction!r}.")


@dataclass(frozen=True)
class FeatureSettings:
    """How a video becomes a sequence of frame features.

    Attributes:
        video: Working size and frame rates.
        step: Features are kept for every `step`-th frame. Tracking sees all frames.
        appearance: The first network, or None.
        motion: Trajectories and their encoder, or None for networks alone.
        networks: More networks, by the names of their streams.
        flow: Also give each step its optical flow on a grid. None is on for segments, and else off.
    """

    video: VideoSettings = field(default_factory=VideoSettings)
    step: int = 2
    appearance: AppearanceSettings | None = field(default_factory=AppearanceSettings)
    motion: MotionSettings | None = field(default_factory=MotionSettings)
    networks: Mapping[str, AppearanceSettings] = field(default_factory=dict)
    flow: bool | None = None

    def __post_init__(self) -> None:
        _check_counts(self, step=1)
        if self.video is None:
            raise InputError(
                "video is None. To keep a video's size and rate, set short_side and max_fps to None."
            )
        if self.flow is not None:
            checked_switch("flow", self.flow)
        if not self.direct_streams and self.motion is None:
            raise InputError("Both appearance and motion are None. Keep at least one.")
        for name in self.networks:
            check_stream_name(name, "data.networks")

    @property
    def all_networks(self) -> dict[str, AppearanceSettings]:
        """`appearance` and the other networks, by the names of their streams."""
        return ({"appearance": self.appearance} if self.appearance else {}) | dict(self.networks)

    def with_networks(self, networks: Mapping[str, AppearanceSettings]) -> Self:
        """The same settings, with these as `all_networks`."""
        others = {name: each for name, each in networks.items() if name != "appearance"}
        return replace(self, appearance=networks.get("appearance"), networks=others)

    @property
    def boxes(self) -> str | None:
        """The folder of boxes around people, if tracking uses any."""
        return self.motion.boxes if self.motion else None

    @property
    def direct_streams(self) -> list[str]:
        """The streams that come straight from the frames, with nothing to fit."""
        return [*self.all_networks, *(["flow"] if self.flow else [])]

    @property
    def frame_streams(self) -> list[str]:
        """The streams that have features for each step."""
        return [*self.direct_streams, *(["motion"] if self.motion and self.motion.reduction else [])]

    @property
    def step_seconds(self) -> float | None:
        """About how long a step lasts, if there is a working rate."""
        return self.step / self.video.working_fps if self.video.working_fps else None

    def with_rates(self, **rates: float | None) -> Self:
        """The same settings, with those of the video's rates that are not None."""
        given: dict[str, Any] = {name: rate for name, rate in rates.items() if rate}
        return replace(self, video=replace(self.video, **given))

    @classmethod
    def from_dict(cls, values: Mapping[str, Any], where: str = "data") -> Self:
        """The inverse of `dataclasses.asdict`. What is left out keeps its default."""
        parts = dict(values)
        if isinstance(parts.get("motion"), Mapping):
            tracks = build_settings(
                TrackSettings, parts["motion"].get("tracks", {}), f"{where}.motion.tracks"
            )
            parts["motion"] = {**parts["motion"], "tracks": tracks}
        kinds = {"video": VideoSettings, "appearance": AppearanceSettings, "motion": MotionSettings}
        for name, kind in kinds.items():
            if parts.get(name) is not None:
                parts[name] = build_settings(kind, parts[name], f"{where}.{name}")
        if not isinstance(networks := parts.get("networks") or {}, Mapping):
            raise InputError(f"{where}.networks is {networks!r}. Give dict(NAME=dict(model=...)).")
        parts["networks"] = {
            name: build_settings(AppearanceSettings, network, f"{where}.networks.{name}")
            for name, network in networks.items()
            if network is not None  # which is how a config drops one of its base's
        }
        return build_settings(cls, parts, where)


def check_stream_name(name: str, where: str) -> None:
    """Refuse a name that the user has given to a stream, if it is not free."""
    if name in _TAKEN_NAMES or not str(name).isidentifier():
        raise InputError(
            f"{where} has a stream named {name!r}. Name it in letters, digits and underscores, and other "
            f"than {', '.join(_TAKEN_NAMES)}."
        )
