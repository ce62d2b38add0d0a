"""Appearance features: a frozen timm network over single frames."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from ocp_mmaction.digests import digest_arrays
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.network import load_network
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.parallel.ranks import from_all_ranks


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class AppearanceModel:
    """Turns BGR frames into L2-normalised features. The network is loaded on first use.

    Args:
        settings: The network and its input.
        digest: The digest that the weights must have, if a trained model depends on them.
        device: By default a GPU where there is one.

    Attributes:
        precision: What it computes in, "float32" or "bfloat16", where the settings may say "auto".
    """

    def __init__(
        self,
        settings: AppearanceSettings,
        *,
        digest: str | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.settings = settings
        self._digest = digest
        self.device = choose_device(device)
        automatic = "bfloat16" if _has_fast_bfloat16(self.device) else "float32"
        self.precision: str = automatic if settings.precision == "auto" else settings.precision
        self.batch_size = 8 if self.device.type == "cpu" else 64

    def agree_with_other_ranks(self) -> None:
        """Compute in float32 unless every rank would use bfloat16. All ranks must call this together."""
        if "float32" in from_all_ranks([self.precision]) and self.precision != "float32":
            self.precision = "float32"
            vars(self).pop("network", None)  # its weights are already rounded

    @property
    def dtype(self) -> torch.dtype:
        """`precision`, as torch names it."""
        return getattr(torch, self.precision)

    @cached_property
    def network(self) -> nn.Module:
        """The network, ready to run."""
        network = load_network(self.settings)
        digest = digest_arrays({name: value.numpy() for name, value in network.state_dict().items()})
        if self._digest not in (None, digest):
            raise InputError(
                f"The weights of {self.settings.model} in {self.settings.weights or 'the model hub'} are not "
                "those that the model was trained with. "
                "Set data.appearance.weights (--weights for `ocp`) to a file of those."
            )
        self._digest = digest
        if self.device.type == "cpu" and self.dtype == torch.bfloat16:
            # PyTorch's fused attention is slower here than the two matrix products.
            for module in network.modules():
                if hasattr(module, "fused_attn"):
                    module.fused_attn = False  # type: ignore[assignment]
        return network.to(self.device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def digest(self) -> str:
        """A digest of the weights, wherever they came from."""
        if self._digest is None:
            _ = self.network
        return str(self._digest)

    @cached_property
    def width(self) -> int:
        """Values in a frame's features. Asking tries the network, so settings that it cannot meet show."""
        try:
            return self([self.resize(np.zeros((1, 1, 3), np.uint8))]).shape[1]
        except (AssertionError, RuntimeError) as error:
            raise InputError(
                f"{self.settings.model} cannot run on {self.device} at appearance.size={self.settings.size} "
                f"({error}). Choose a size that it was made for, or another model."
            ) from error

    def resize(self, image: np.ndarray) -> np.ndarray:
        """A BGR frame as the network's square RGB input."""
        square = cv2.resize(image, (self.settings.size,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(square, cv2.COLOR_BGR2RGB)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Map resized frames to `(frames, width)` float16 features."""
        network = self.network
        mean, std = (
            255 * torch.tensor(network.pretrained_cfg[name], device=self.device)  # type: ignore[index]
            for name in ("mean", "std")
        )
        pixels = torch.from_numpy(np.stack(images)).to(self.device)
        maps = network.forward_features(((pixels - mean) / std).to(self.dtype).permute(0, 3, 1, 2))  # type: ignore[operator]
        parts = [network.forward_head(maps, pre_logits=True)]  # type: ignore[operator]
        if self.settings.grid:
            parts.append(F.adaptive_avg_pool2d(self._as_image(maps).float(), self.settings.grid))
        features = torch.cat([F.normalize(part.flatten(1).float()) for part in parts], dim=1)
        return F.normalize(features).half().cpu().numpy()

    def _as_image(self, maps: torch.Tensor | Sequence[torch.Tensor]) -> torch.Tensor:
        """The last feature map, however it is laid out, as `(batch, channels, rows, columns)`."""
        if not isinstance(maps, torch.Tensor):
            raise self._no_grid("ends in several branches")
        if maps.ndim == 3:
            patches = maps[:, getattr(self.network, "num_prefix_tokens", 0) :]
            side = math.isqrt(patches.shape[1])
            if side * side != patches.shape[1]:
                raise self._no_grid(f"ends in {patches.shape[1]} tokens, which form no square")
            image = patches.mT.unflatten(2, (side, side))
        else:
            image = maps.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", "") == "NHWC" else maps
        if self.settings.grid > 1 and image.shape[2:].numel() == 1:
            raise self._no_grid(f"ends in a single vector at size {self.settings.size}")
        return image

    def _no_grid(self, reason: str) -> InputError:
        return InputError(
            f"appearance.grid={self.settings.grid} needs a last feature map of rows and columns, but "
            f"{self.settings.model} {reason}. Set appearance.grid=0, or choose a CNN or a plain ViT."
        )


class FrameBatcher:
    """Gathers frames from any threads and videos. The thread that fills a batch runs it."""

    def __init__(self, model: AppearanceModel) -> None:
        _ = model.width  # loads and tries the network once, before threads race for it
        self._model = model
        self._lock = threading.Lock()
        self._waiting: list[tuple[np.ndarray, Future]] = []

    def submit(self, image: np.ndarray) -> Future:
        """Queue a BGR frame, and return the future of its features."""
        item: tuple[np.ndarray, Future] = (self._model.resize(image), Future())
        with self._lock:
            self._waiting.append(item)
            if len(self._waiting) < self._model.batch_size:
                return item[1]
            batch, self._waiting = self._waiting, []
        self._run(batch)
        return item[1]

    def flush(self) -> None:
        """Run the frames that are still waiting, once no thread submits any more."""
        batch, self._waiting = self._waiting, []
        if batch:
            self._run(batch)

    def _run(self, batch: list[tuple[np.ndarray, Future]]) -> None:
        images, futures = zip(*batch, strict=True)
        # Libraries choose their kernels, and so their rounding, by shape. With one batch size a frame
        # gets the same features whichever frames it is run with.
        padding = images[:1] * (self._model.batch_size - len(images))
        for future, features in zip(futures, self._model(images + padding), strict=False):
            future.set_result(features)
