"""One stream's network: which weights it has, what it computes in, and the fastest way to run it here."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from typing_extensions import Self

from ocp_mmaction.digests import digest_arrays, digest_values, stamp_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks import cache, engines
from ocp_mmaction.features.networks.int8 import quantise
from ocp_mmaction.features.networks.interface import FrameFeatures, Network, NoGridError, load_network
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.parallel.ranks import from_all_ranks

_STARTING = threading.Lock()
_LEAST_COSINE = 0.98  # between an exported network's rows and PyTorch's, which round differently


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and get_host_cpu_features().get("avx512bf16", False)


def _precision_for(settings: AppearanceSettings, device: torch.device) -> str:
    if settings.precision != "auto":
        return settings.precision
    if settings.model.startswith("microsoft/xclip-"):
        return "int8"
    return "bfloat16" if _has_fast_bfloat16(device) else "float32"


class FrozenNetwork:
    """Turns windows of frames into a row of features for each frame. Nothing is loaded before it is needed.

    Args:
        settings: The network and its input.
        digest: The digest that the weights must have, if a trained model depends on them.
        blueprint: That model's `Network.blueprint`.
        device: By default a GPU where there is one.

    Attributes:
        precision: What it computes in, where the settings may say "auto".
    """

    def __init__(
        self,
        settings: AppearanceSettings,
        *,
        digest: str | None = None,
        blueprint: dict[str, Any] | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.settings, self._digest, self._blueprint = settings, digest, blueprint
        self.device = choose_device(device)
        self.precision = _precision_for(settings, self.device)
        self._engines: dict[tuple[int, int], engines.Engine] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}}

    def on(self, device: str | torch.device) -> Self:
        """The same network on another device."""
        return self if choose_device(device) == self.device else self._like(self.settings, device)

    def with_weights(self, weights: str | Path | None) -> Self:
        """The same network, with its weights read from another place, or with None from the model hub."""
        moved = replace(self.settings, weights=str(weights) if weights else None)
        return self if moved == self.settings else self._like(moved, self.device)

    def agree_with_other_ranks(self) -> None:
        """Compute in float32 unless every rank would use bfloat16. All ranks must call this together."""
        if "float32" in from_all_ranks([self.precision]) and self.precision != "float32":
            self.precision, self._engines = "float32", {}
            for name in ("_module", "_exported"):
                vars(self).pop(name, None)

    @property
    def digest(self) -> str:
        """A digest of the weights, wherever they came from."""
        return self._digest or self._identity[0]

    @property
    def blueprint(self) -> dict[str, Any] | None:
        """See `Network`."""
        return self._blueprint if self._digest else self._identity[1]

    @property
    def frames(self) -> int:
        """Frames in a window. Asking tries the network, so settings that it cannot meet show."""
        return self._exported.frames if self._exported else self._sizes[0]

    @property
    def width(self) -> int:
        """Values in a row. Asking tries the network too."""
        return self._exported.width if self._exported else self._sizes[1]

    @property
    def batch_size(self) -> int:
        """Windows in a call."""
        return self._windows_of(self.frames)

    def resize(self, image: np.ndarray) -> np.ndarray:
        """A BGR frame as the network's square RGB input."""
        if self.settings.crop:
            side = min(image.shape[:2])
            top, left = ((length - side) // 2 for length in image.shape[:2])
            image = image[top : top + side, left : left + side]
        square = cv2.resize(image, (self.settings.size,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(square, cv2.COLOR_BGR2RGB)

    def __call__(self, windows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Map at most `batch_size` windows of resized frames to `(windows, frames, width)` in float16."""
        # Libraries choose their kernels, and so their rounding, by shape. With one batch size a window
        # gets the same features whichever windows it is run with.
        images = np.array([*windows, *[windows[0]] * (self.batch_size - len(windows))])
        key = os.getpid(), torch.get_num_threads()  # an engine's threads do not survive a fork
        rows = None
        with _STARTING:
            if key not in self._engines:
                # The first call stays under the lock: two at once deadlock as OpenVINO's bindings start.
                engine = self._start(threads=key[1])
                rows, self._engines[key] = engine(images), engine
        if rows is None:
            rows = self._engines[key](images)
        return rows[: len(windows)].astype(np.float16)

    def _like(self, settings: AppearanceSettings, device: str | torch.device) -> Self:
        return type(self)(settings, digest=self.digest, blueprint=self.blueprint, device=device)

    def _windows_of(self, frames: int) -> int:
        return max(1, (8 if self.device.type == "cpu" else 64) // frames)

    def _start(self, threads: int) -> engines.Engine:
        if self._exported and engines.can_start(self.precision):
            return engines.start_engine(self._exported.path, self.precision, threads)
        self._module.compute_in(torch.bfloat16 if self.precision == "bfloat16" else torch.float32)
        return self._run_in_pytorch

    @torch.no_grad()
    def _run_in_pytorch(self, images: np.ndarray) -> np.ndarray:
        return self._module(torch.from_numpy(images).to(self.device)).cpu().numpy()

    @cached_property
    def _identity(self) -> tuple[str, dict[str, Any] | None]:
        """The digest and the blueprint of the weights at hand, which must be a trained model's own."""
        digest = _digest_of(self._loaded)
        if self._digest not in (None, digest):
            raise InputError(
                f"The weights of {self.settings.model} in {self.settings.weights or 'the model hub'} are not "
                "those that the model was trained with. "
                "Set data.appearance.weights (--weights for `ocp`) to a file of those."
            )
        return digest, self._loaded.blueprint

    def _check_named_weights(self) -> None:
        """The cache could do without a file that the user has named, but a wrong one should not pass."""
        if self.settings.weights:
            stamp = stamp_of(Path(self.settings.weights))
            if not (stamp and cache.recall(stamp, self.digest)):
                cache.note(True, stamp, self._identity[0])

    @cached_property
    def _loaded(self) -> Network:
        return load_network(self.settings, self._blueprint)

    @cached_property
    def _module(self) -> FrameFeatures:
        """The network in PyTorch, on its device."""
        _ = self._identity
        network = self._loaded
        del self._loaded  # its weights are about to be rounded
        if self.precision == "int8" and not quantise(network):
            raise InputError(
                f"{self.settings.model} has no linear layers, which are all that int8 speeds up. "
                "Set its precision to auto."
            )
        return FrameFeatures(network, self.settings.grid).to(self.device).eval()

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """Frames in a window and values in a row, by trial."""
        settings, frames = self.settings, self._module.network.frames
        try:
            return frames, self._run_in_pytorch(self._example(1, frames)).shape[2]
        except NoGridError as error:
            raise InputError(
                f"appearance.grid={settings.grid} needs a last feature map of rows and columns, but "
                f"{settings.model} {error} at size {settings.size}. Set appearance.grid=0, or choose a CNN "
                "or a plain ViT."
            ) from None
        except (AssertionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{settings.model} cannot run on {self.device} at appearance.size={settings.size} "
                f"({error}). Choose a size that it was made for, or another model."
            ) from error

    @cached_property
    def _exported(self) -> cache.Exported | None:
        """The network as a file for the CPU's engines, made once on a machine. None leaves it to PyTorch."""
        is_emulated = self.precision == "bfloat16" and not _has_fast_bfloat16(self.device)
        if self.device.type != "cpu" or is_emulated or not engines.can_start(self.precision):
            return None
        settings = self.settings
        self._check_named_weights()
        key = self.digest, settings.model, settings.size, settings.grid, self.precision == "int8"
        if found := cache.find_exported(*key):
            vars(self).pop("_loaded", None)
            return found
        frames, width = self._sizes
        try:
            exported = cache.keep_exported(self._export, frames, width, *key)
        except Exception as error:  # the exporter, the engines and the disk each have their own
            reason = str(error).strip().partition("\n")[0]
            say(f"{settings.model} runs in PyTorch, which is slower: it could not be exported ({reason}).")
            return None
        del self._module
        return exported

    def _export(self, path: Path) -> None:
        module, frames = self._module, self._sizes[0]
        if sum(each.nbytes for each in module.state_dict().values()) > engines.LARGEST:
            raise ValueError("its weights are over 2 GB")
        say(f"Exporting {self.settings.model} for this processor, once, to {cache.cache_folder()}")
        example = self._example(self._windows_of(frames), frames)
        engines.export(module, np.zeros_like(example), path)
        rows = engines.start_engine(path, self.precision, torch.get_num_threads())(example)
        if not (rows[:1] * self._run_in_pytorch(example[:1])).sum(axis=2).min() > _LEAST_COSINE:
            raise ValueError("the result gives other features")

    def _example(self, windows: int, frames: int) -> np.ndarray:
        blocks = np.random.default_rng(0).integers(0, 256, (windows, frames, 8, 8, 3), np.uint8)
        return np.array([[self.resize(image) for image in window] for window in blocks])


def _digest_of(network: Network) -> str:
    weights = digest_arrays({name: value.numpy() for name, value in network.model.state_dict().items()})
    return digest_values(weights, network.blueprint) if network.blueprint else weights
