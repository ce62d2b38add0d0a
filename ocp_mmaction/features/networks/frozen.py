"""One stream's network, from frames to rows."""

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
from typing_extensions import Self

from ocp_mmaction.features.networks import forms
from ocp_mmaction.features.networks.cache import Exported
from ocp_mmaction.features.networks.engines import Engine
from ocp_mmaction.features.networks.weights import Identity, Weights
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.parallel.ranks import from_all_ranks

_STARTING = threading.Lock()


def _precision_for(settings: AppearanceSettings, device: torch.device) -> str:
    if settings.precision != "auto":
        return settings.precision
    if settings.model.startswith("microsoft/xclip-"):  # by name, so that it holds wherever a model goes
        return "int8"
    return "bfloat16" if forms.has_fast_bfloat16(device) else "float32"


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
        self.settings, self.device = settings, choose_device(device)
        self._weights = Weights(settings, Identity(digest, blueprint) if digest else None)
        self.precision = _precision_for(settings, self.device)
        self._engines: dict[tuple[int, int], Engine] = {}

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
            vars(self).pop("_form", None)

    @property
    def digest(self) -> str:
        """A digest of the weights, wherever they came from."""
        return self._weights.identity.digest

    @property
    def blueprint(self) -> dict[str, Any] | None:
        """See `Network`."""
        return self._weights.identity.blueprint

    @property
    def frames(self) -> int:
        """Frames in a window. Asking tries the network, so settings that it cannot meet show."""
        return self._form.frames

    @property
    def width(self) -> int:
        """Values in a row. Asking tries the network too."""
        return self._form.width

    @property
    def batch_size(self) -> int:
        """Windows in a call."""
        return forms.windows_a_call(self.frames, self.device)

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
                engine = self._form.start(self.precision, threads=key[1])
                rows, self._engines[key] = engine(images), engine
        if rows is None:
            rows = self._engines[key](images)
        return rows[: len(windows)].astype(np.float16)

    def _like(self, settings: AppearanceSettings, device: str | torch.device) -> Self:
        return type(self)(settings, digest=self.digest, blueprint=self.blueprint, device=device)

    @cached_property
    def _form(self) -> forms.InPyTorch | Exported:
        return forms.fastest_form(self._weights, self.settings, self.precision, self.device)
