"""What a network from any library has to offer, and how its output becomes a row for each frame."""

import math
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.settings import AppearanceSettings

WEIGHTS_REMEDY = "Set data.appearance.weights (--weights for `ocp`) to a local file of this model's weights."
_MOST_NAMED = 8
_WEIGHTS = (".safetensors", ".bin", ".pth", ".pt", ".tar")
_READ_FIRST = re.compile(r"model(-\d+-of-\d+)?\.safetensors|.*\.json")
# Each has `load(settings, blueprint) -> Network`. Importing one takes seconds, so that waits for its use.
_LOADERS = {
    "timm": "ocp_mmaction.features.networks.from_timm",
    "transformers": "ocp_mmaction.features.networks.from_transformers",
    "mmaction2": "ocp_mmaction.backbones.frozen",
}


class Network(nn.Module):
    """A library's model, without its classifier.

    Args:
        model: The layers. Their weights name the network in the store.
        frames: How many frames it reads at once: 1 for an image network.
        mean: What it takes off each of red, green and blue, on a scale of 0 to 1.
        std: What it then divides them by.
        blueprint: Whatever else decides its features, in plain values. A checkpoint keeps this, and hands it
            to the loader in place of a config that is a program.
    """

    def __init__(
        self,
        model: nn.Module,
        frames: int,
        mean: Sequence[float],
        std: Sequence[float],
        blueprint: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.model: Any = model
        self.frames, self.mean, self.std, self.blueprint = frames, mean, std, blueprint

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        """Describe evenly spaced moments of `(windows, frames, 3, size, size)` pixels.

        Returns:
            `(windows, moments, channels)` and, if asked for, `(windows, moments, channels, rows, columns)`.

        Raises:
            NoGridError: It has no such maps.
        """
        raise NotImplementedError


class NoGridError(Exception):
    """Says what a network ends in, in place of a map of rows and columns."""


def load_network(settings: AppearanceSettings, blueprint: dict[str, Any] | None = None) -> Network:
    """The network on the CPU, with every weight from its file. Torch's random state stays as it was."""
    if settings.weights is not None and not Path(settings.weights).exists():
        raise InputError(
            f"{settings.weights}: no such weights file. Give its place with data.appearance.weights, "
            "--weights for `ocp`, or model.use_weights() in Python."
        )
    with torch.random.fork_rng(devices=[]):
        return import_module(_LOADERS[settings.library]).load(settings, blueprint).eval()


def folder_of(weights: str) -> str:
    """The folder of a model whose `weights` name either that or a file in it, which must be the one read."""
    file = Path(weights)
    if not file.is_file():
        return weights
    others = sorted(each.name for each in file.parent.iterdir() if each.suffix in _WEIGHTS and each != file)
    if others and not _READ_FIRST.fullmatch(file.name):
        raise InputError(
            f"This model is read as a whole folder, where {others[0]} could be taken for {file}. Put that "
            "in a folder of its own as model.safetensors, with the model's .json files."
        )
    return str(file.parent)


def no_weights_in(path: str) -> InputError:
    """For a file that holds no tensors. The libraries' own reasons are blank, or advise unsafe loading."""
    return InputError(
        f"{path} holds no weights that can be read: it may be empty, cut short, a web page or pickled "
        "code. Download it again, as a .safetensors file if there is one."
    )


def square_of(patches: Tensor) -> Tensor:
    """`(..., tokens, channels)` in reading order as `(..., channels, rows, columns)`."""
    count = int(patches.shape[-2])
    side = math.isqrt(count)
    if side * side != count:
        raise NoGridError(f"ends in {count} tokens, which form no square")
    return patches.transpose(-1, -2).reshape(*patches.shape[:-2], -1, side, side)


def for_each_frame(moments: Tensor, frames: int) -> Tensor:
    """Repeat `(windows, moments, channels)` so that each frame has the moment that it lies in."""
    count = int(moments.shape[1])
    return moments if count == frames else moments[:, [frame * count // frames for frame in range(frames)]]


def require_all_weights(source: str, model: str, missing: Sequence[str]) -> None:
    """Refuse a network in which some layers would keep their random start."""
    if missing:
        raise InputError(f"{source} lacks weights of {model}: {some_keys(missing)}.\n{WEIGHTS_REMEDY}")


def some_keys(keys: Sequence[str]) -> str:
    """The first few of some weights' names."""
    named = ", ".join(keys[:_MOST_NAMED])
    return named if len(keys) <= _MOST_NAMED else f"{named} and {len(keys) - _MOST_NAMED} more"


class FrameFeatures(nn.Module):
    """From `(windows, frames, size, size, 3)` RGB bytes to `(windows, frames, width)` rows of length 1.

    A row is the network's own vector and, with a grid, its last map averaged over that many cells a side.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, network: Network, grid: int) -> None:
        super().__init__()
        self.network, self.grid, self.dtype = network, grid, torch.float32
        self.register_buffer("mean", 255 * torch.tensor(network.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(network.std).view(3, 1, 1))

    def compute_in(self, dtype: torch.dtype) -> None:
        """Round the network's weights, and from now on its input."""
        self.network, self.dtype = self.network.to(dtype), dtype

    def forward(self, images: Tensor) -> Tensor:
        """The rows, in single precision."""
        pixels = ((images.permute(0, 1, 4, 2, 3).float() - self.mean) / self.std).to(self.dtype)
        vectors, maps = self.network(pixels, self.grid > 0)
        parts = [vectors.float()] if maps is None else [vectors.float(), self._cells(maps.float())]
        rows = F.normalize(torch.cat([F.normalize(part, dim=2) for part in parts], dim=2), dim=2)
        return for_each_frame(rows, self.network.frames)

    def _cells(self, maps: Tensor) -> Tensor:
        rows, columns = map(int, maps.shape[3:])
        if self.grid > 1 and rows * columns == 1:
            raise NoGridError("ends in a single vector")
        # Adaptive average pooling as a product, since ONNX has it only for cells that divide the map.
        down, across = (_shares(side, self.grid) for side in (rows, columns))
        shares = (down[:, None, :, None] * across[None, :, None, :]).reshape(rows * columns, -1)
        return (maps.flatten(3) @ shares.to(maps.device)).flatten(2)


def _shares(side: int, cells: int) -> Tensor:
    """What each of `side` places gives to the mean of each cell. Neighbouring cells may share a place."""
    spans = [range(cell * side // cells, -(-(cell + 1) * side // cells)) for cell in range(cells)]
    return torch.tensor(
        [[1 / len(span) if place in span else 0.0 for span in spans] for place in range(side)]
    )
