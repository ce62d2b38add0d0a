"""What a head has besides its layers: its options, its probabilities, and loading a checkpoint."""

from contextlib import suppress
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ocp_mmaction.checkpoints import version_1
from ocp_mmaction.checkpoints.description import options_from_tensor, options_to_tensor
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.models.normalisation import Normalisation


class CheckedHead(nn.Module):
    """A head whose options travel with its weights, and which predicts only with weights of its own kind.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        options: The arguments that decide what the weights mean.
        multi_class: Whether classes are independent, each with its own sigmoid.
        **kwargs: For the next base class, which in a registered head is mmaction2's.

    Attributes:
        released_options: Each option, with the value that a stored head has if it does not state one. That
            is the value which held before the option existed, whatever the default is now.
        misfit: Why the checkpoint that was last loaded is not this head's, if it is not.
        log_prior: Added to the scores in the loss alone, so that the scores favour no class for being common.
    """

    released_options: ClassVar[dict[str, Any]] = {}
    options: Tensor
    log_prior: Tensor
    streams: list[int]
    normalise: Normalisation

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        *,
        options: dict[str, Any],
        multi_class: bool = False,
        **kwargs: Any,
    ) -> None:
        self.num_classes, self.in_channels, self.multi_class = num_classes, in_channels, multi_class
        super().__init__(**kwargs)
        self.register_buffer("options", options_to_tensor(dict(type=type(self).__name__, **options)))
        self.register_buffer("log_prior", torch.zeros(num_classes), persistent=False)
        self.misfit: str | None = None

    def probabilities(self, scores: Tensor) -> Tensor:
        """Each class's probability. Classes that can occur together do not share one softmax."""
        return scores.sigmoid() if self.multi_class else scores.softmax(dim=-1)

    def require_own_weights(self) -> None:
        """Training can start from another head's weights, and makes them its own. Testing cannot."""
        if self.training:
            self.misfit = None
        elif self.misfit:
            raise InputError(
                f"The checkpoint was trained with another head: {self.misfit}. "
                "Test it with its own config, which is in its work_dir, or train from it with load_from."
            )

    def take_shape_of(self, state: dict[str, Tensor]) -> None:
        """Rebuild whatever a head chooses from its data, as a stored head chose it."""

    def misfit_of(self, state: dict[str, Tensor]) -> str | None:
        """What keeps a head's tensors from being this one's. mmengine would only warn, if that."""
        own = options_from_tensor(self.options)
        # The stock runner's checkpoints of version 1 have no options, which leaves the config to tell them.
        stored = self.released_options | options_from_tensor(state["options"]) if "options" in state else {}
        for name, value in stored.items():
            if own.get(name) != value:
                return f"its {name} is {value}, but the config's is {own.get(name)}"
        state = self._upgraded(state)
        for name, tensor in self.state_dict().items():
            shape = tuple(state[name].shape) if name in state else "missing"
            if name != "options" and shape != tuple(tensor.shape):
                return f"its {name} is {shape}, but the config's is {tuple(tensor.shape)}"
        return None

    def _upgraded(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Tensors of an earlier format as today's, if they are of a head like this one."""
        if version_1.is_version_1(state):
            with suppress(KeyError, RuntimeError, IndexError):
                new, gain = version_1.upgrade_head(state, options_from_tensor(self.options), self.streams)
                now = self.normalise.gain_at(new["normalise.variance"])
                return new | {"fc_cls.weight": new["fc_cls.weight"] * torch.where(now > 0, gain / now, 0)}
        return state

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        stored = under_prefix(prefix, state_dict)
        self.take_shape_of(stored)
        self.misfit = self.misfit_of(stored)
        for name in stored:
            del state_dict[prefix + name]
        state_dict.update(with_prefix(prefix, self._upgraded(stored) | {"options": self.options}))
        super()._load_from_state_dict(state_dict, prefix, *args)
