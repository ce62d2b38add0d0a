"""Which frames a filter reads, and how its responses are cut. Every implementation follows this."""

from collections.abc import Sequence
from typing import NamedTuple


class Windows(NamedTuple):
    """Tap j of a filter's window p reads frame `p * stride - lead + j * dilation`, held within the video.

    A dilated window spreads out from its middle tap, so all filters have the same number of windows.

    Attributes:
        stride: Frames from one window to the next.
        pyramid: The number of segments at each level.
        margin: Frames by which undilated windows may pass each end of the video.
        dilations: Frames from one tap to the next, for each filter of a channel's bank.
    """

    stride: int
    pyramid: Sequence[int]
    margin: int
    dilations: Sequence[int]

    def frozen(self) -> "Windows":
        """The same with tuples, as a cache's key."""
        return Windows(self.stride, tuple(self.pyramid), self.margin, tuple(self.dilations))

    def leads(self, interval: int) -> list[int]:
        """How many frames before the video each filter's first window begins."""
        return [self.margin + (interval - 1) // 2 * (dilation - 1) for dilation in self.dilations]
