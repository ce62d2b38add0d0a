"""The two forms in which a network runs: as a module of PyTorch, or exported for one of the CPU's engines."""

from pathlib import Path

import cv2
import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks import cache, engines
from ocp_mmaction.features.networks.cache import Exported
from ocp_mmaction.features.networks.int8 import quantise
from ocp_mmaction.features.networks.interface import FrameFeatures, Network, NoGridError
from ocp_mmaction.features.networks.weights import Weights
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.parallel.progress import say

_LEAST_COSINE = 0.98  # between an exported network's rows and PyTorch's, which round differently


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and get_host_cpu_features().get("avx512bf16", False)


def windows_a_call(frames: int, device: torch.device) -> int:
    """The batch, for windows of so many frames."""
    return max(1, (8 if device.type == "cpu" else 64) // frames)


class InPyTorch:
    """A network on its device. It is tried at once, so settings that it cannot meet show.

    Attributes:
        frames: In a window.
        width: Values in a row.
    """

    def __init__(
        self, network: Network, settings: AppearanceSettings, precision: str, device: torch.device
    ) -> None:
        if precision == "int8" and not quantise(network):
            raise InputError(
                f"{settings.model} has no linear layers, which are all that int8 speeds up. "
                "Set its precision to auto."
            )
        self._module = FrameFeatures(network, settings.grid).to(device).eval()
        self._settings, self._precision, self._device = settings, precision, device
        self.frames = network.frames
        self.width = self._trial().shape[2]

    def start(self, precision: str, threads: int) -> engines.Engine:
        """Itself, in that arithmetic. PyTorch has its own count of threads."""
        self._module.compute_in(torch.bfloat16 if precision == "bfloat16" else torch.float32)
        return self._run

    def export(self, path: Path) -> None:
        """Write the network as an ONNX file, and raise unless that gives the same rows."""
        if sum(each.nbytes for each in self._module.state_dict().values()) > engines.LARGEST:
            raise ValueError("its weights are over 2 GB")
        say(f"Exporting {self._settings.model} for this processor, once, to {cache.cache_folder()}")
        example = self._example(windows_a_call(self.frames, self._device))
        engines.export(self._module, np.zeros_like(example), path)
        rows = engines.start_engine(path, self._precision, torch.get_num_threads())(example)
        if not (rows[:1] * self._run(example[:1])).sum(axis=2).min() > _LEAST_COSINE:
            raise ValueError("the result gives other features")

    @torch.no_grad()
    def _run(self, images: np.ndarray) -> np.ndarray:
        return self._module(torch.from_numpy(images).to(self._device)).cpu().numpy()

    def _trial(self) -> np.ndarray:
        settings = self._settings
        try:
            return self._run(self._example(1))
        except NoGridError as error:
            raise InputError(
                f"appearance.grid={settings.grid} needs a last feature map of rows and columns, but "
                f"{settings.model} {error} at size {settings.size}. Set appearance.grid=0, or choose a CNN "
                "or a plain ViT."
            ) from None
        except (AssertionError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{settings.model} cannot run on {self._device} at appearance.size={settings.size} "
                f"({error}). Choose a size that it was made for, or another model."
            ) from error

    def _example(self, windows: int) -> np.ndarray:
        blocks = np.random.default_rng(0).integers(0, 256, (windows, self.frames, 8, 8, 3), np.uint8)
        size, area = (self._settings.size,) * 2, cv2.INTER_AREA
        return np.array([[cv2.resize(image, size, interpolation=area) for image in each] for each in blocks])


def fastest_form(
    weights: Weights, settings: AppearanceSettings, precision: str, device: torch.device
) -> InPyTorch | Exported:
    """On a CPU, the exported network, which is made once on a machine. Failing that, PyTorch's."""
    if device.type != "cpu" or (precision == "bfloat16" and not has_fast_bfloat16(device)):
        return InPyTorch(weights.load(), settings, precision, device)
    weights.check_named()
    key = weights.identity.digest, settings.model, settings.size, settings.grid, precision == "int8"
    if found := cache.find_exported(*key):
        weights.release()
        return found
    module = InPyTorch(weights.load(), settings, precision, device)
    try:
        return cache.keep_exported(module.export, module.frames, module.width, *key)
    except Exception as error:  # the exporter, the engines and the disk each have their own
        reason = str(error).strip().partition("\n")[0]
        say(f"{settings.model} runs in PyTorch, which is slower: it could not be exported ({reason}).")
        return module
