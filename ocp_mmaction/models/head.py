"""The paper's model, from frame features to class scores: pooling, normalising, and a linear classifier."""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.features.nesting import under_prefix
from ocp_mmaction.models.base_head import CheckedHead
from ocp_mmaction.models.branches.joined import BranchedPooling, Branches, Classifier
from ocp_mmaction.models.branches.learning import Learning
from ocp_mmaction.models.maps import MapReader
from ocp_mmaction.models.normalisation import Normalisation


class PoolingHead(CheckedHead):
    """Classifies `(batch, time, channels)` sequences, or a backbone's feature maps.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        pooling: Maps `(x, lengths)` to `out_features` values: rows of equal width, one after another. If it
            has `observe`, that is shown some training frames first.
        streams: Widths of the streams that a row is made of. Each is normalised on its own.
        num_segments: On a 2-D recognizer, the frames in one view.
        **kwargs: `CheckedHead`'s other arguments.

    Attributes:
        row_groups: How many rows each group has. The classifier's start contrasts those of one group.
        starts_at_random: Whether the pooling means nothing before SGD, so that no start can be fitted to it.
    """

    starts_at_random = False

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        *,
        pooling: Any,
        streams: Sequence[int],
        num_segments: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.streams, self.row_groups = list(streams), [pooling.out_features // sum(streams)]
        self.as_sequences = MapReader(in_channels)
        if num_segments is not None:
            self.as_sequences.num_segments = checked_count("num_segments", num_segments)
        self.pooling = pooling
        self.normalise = Normalisation(self.row_groups[0], streams)
        self.fc_cls = Classifier(pooling.out_features, num_classes)  # mmaction2's name for the classifier
        nn.init.normal_(self.fc_cls.weight, std=0.001)
        nn.init.zeros_(self.fc_cls.bias)

    def forward(self, x: Any, lengths: Tensor | None = None, **kwargs: Any) -> Tensor:
        """Class scores, before the softmax, of each video's first `lengths` frames or all of them."""
        x = self.as_sequences(x, lengths, kwargs.get("num_segs"))
        self._get_ready(x)
        return self.fc_cls(self.normalise(self.pooling(x, lengths)))

    def observe(self, frames: Tensor) -> None:
        """Show the pooling some training frames, `(frames, channels)`."""
        if hasattr(self.pooling, "observe"):
            self.pooling.observe(frames)

    def _get_ready(self, x: Tensor) -> None:
        self.require_own_weights()
        if self.training and not self.normalise.count:  # no start was fitted, and this is the first batch
            self.observe(x[:, 0])


class OrderAwareConvHead(PoolingHead):
    """Order-aware convolutional pooling (Wang, Liu, Shen and Shen, 2016) and a linear classifier.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        num_filters: Filters in each channel's own bank.
        interval: Frames that a filter spans.
        stride: Frames from one window to the next.
        pyramid: The number of segments at each level.
        pad_ends: Repeat the first and last frame for half an interval, so that the ends get windows too.
        with_mean: Give the classifier each channel's mean too, which maxima estimate badly in noise.
        filter_rate: How fast the filters learn, as a share of the optimiser's rate. Beside a classifier
            that starts from zero, fast ones overfit.
        learning: True or the fields of `Learning`, if `FitStartHook` may add branches to the paper's layer.
            Those that it adds travel with the weights, whatever this says when they are loaded.
        streams: Widths of the streams that a frame is made of, if there are several.
        **kwargs: `PoolingHead`'s other arguments.
    """

    released_options: ClassVar[dict[str, Any]] = dict(
        num_filters=3, interval=8, stride=1, pyramid=[1, 2], pad_ends=False, with_mean=False
    )
    pooling: BranchedPooling

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_filters: int = 3,
        interval: int = 8,
        stride: int = 1,
        pyramid: Sequence[int] = (1, 2),
        *,
        pad_ends: bool = False,
        with_mean: bool = False,
        filter_rate: float = 0.01,
        learning: dict[str, Any] | bool | None = None,
        streams: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        if not (isinstance(filter_rate, int | float) and filter_rate > 0):
            raise InputError(f"filter_rate must be a number above 0, not {filter_rate!r}.")
        streams = checked_streams(streams, in_channels)
        options: dict[str, Any] = dict(
            num_filters=num_filters,
            interval=interval,
            stride=stride,
            pyramid=pyramid,
            pad_ends=pad_ends,
            with_mean=with_mean,
        )
        pooling = BranchedPooling(streams, filter_rate=filter_rate, **options)
        options = {name: getattr(pooling, name) for name in options}  # as checked, in plain types
        super().__init__(
            num_classes,
            in_channels,
            pooling=pooling,
            streams=streams,
            options=options | dict(streams=streams),
            **kwargs,
        )
        self.learning = None
        if learning not in (None, False):
            self.learning = Learning(**({} if learning is True else learning))  # type: ignore[arg-type]
        # Enough for each segment of the pyramid to have a window of its own.
        self.as_sequences.least_steps = pooling.interval + pooling.stride * (max(pooling.pyramid) - 1)
        if with_mean:
            self.row_groups = [self.row_groups[0] - 1, 1]

    def take_branches(self, branches: Branches | None) -> None:
        """Pool with these too, in place of any others. The classifier gives them no weight yet."""
        self.pooling.branches = branches and branches.to(self.fc_cls.weight).train(self.training)
        self.fc_cls.make_room(branches)

    def take_shape_of(self, state: dict[str, Tensor]) -> None:
        """Make room for the branches of a stored head."""
        stored = under_prefix("pooling.branches", state)
        self.take_branches(Branches.shaped_like(stored, self.in_channels) if stored else None)


def checked_streams(streams: Sequence[int] | None, in_channels: int) -> list[int]:
    """Return the widths of a frame's streams as plain ints."""
    widths = [checked_count("Each width in streams", width) for width in streams or ()]
    if widths and sum(widths) != in_channels:
        raise InputError(f"streams, {tuple(widths)}, must add up to in_channels, {in_channels}.")
    return widths or [checked_count("in_channels", in_channels)]
