"""The branches that a head chose, as one pooling, and the classifier that reads them beside the paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocp_mmaction.models.branches.bank import DilatedBank
from ocp_mmaction.models.branches.network import Network
from ocp_mmaction.models.branches.outline import Outline
from ocp_mmaction.models.standardised import StandardisedPooling


class Branches(nn.Module):
    """Pools a video by the bank, then by each network. They are fitted before SGD, and then fixed."""

    def __init__(
        self, bank: DilatedBank | None, outline: Outline | None, networks: Sequence[Network]
    ) -> None:
        super().__init__()
        self.bank, self.outline, self.networks = bank, outline, nn.ModuleList(networks)
        self.out_features = (bank.out_features if bank else 0) + len(networks) * Network.out_features
        self.requires_grad_(False)

    @classmethod
    def shaped_like(cls, state: Mapping[str, Tensor], channels: int) -> "Branches":
        """Unfitted branches, into which these tensors load if they are whole."""
        bank = DilatedBank(channels, state["bank.scales"].tolist()) if "bank.scales" in state else None
        count = len({name.split(".")[1] for name in state if name.startswith("networks.")})
        if not count:
            return cls(bank, None, [])
        outline = Outline(channels)
        with torch.random.fork_rng(devices=[]):
            return cls(bank, outline, [Network(2 * outline.components) for _ in range(count)])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Centred values, `(batch, out_features)`."""
        values = [self.bank(x, lengths)] if self.bank else []
        if self.outline:
            steps = self.outline.whitened(self.outline(x, lengths))
            values += [network(steps) for network in self.networks]
        return torch.cat(values, dim=1)

    def spans(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Each value's first frame and the one past its last, `(batch, out_features, 2)`."""
        spans = [self.bank.spans(x, lengths)] if self.bank else []
        if self.outline:
            steps = self.outline.whitened(self.outline(x, lengths))
            shares = torch.cat([network.spans(steps) for network in self.networks], dim=1)  # type: ignore[operator]
            frames = shares * lengths.to(x.device)[:, None, None]
            spans.append(torch.stack([frames[..., 0].floor(), frames[..., 1].ceil()], dim=2).long())
        return torch.cat(spans, dim=1)


class BranchedPooling(StandardisedPooling):
    """The paper's layer, whose values are followed by those of any branches.

    In training mode it is the paper's layer alone. That has a loss of its own, as it has under fusion, and
    SGD does not pay for branches that it cannot change.
    """

    branches: Branches | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register_module("branches", None)

    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """`(batch, out_features)`, and then the branches' values."""
        own = super().forward(x, lengths)
        if self.branches is None or self.training:
            return own
        return torch.cat([own, self.branches(x, _lengths(x, lengths)).to(own.dtype)], dim=1)

    def spans(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """For each value of `forward`, its first frame and the one past its last."""
        own = super().spans(x, lengths)
        if self.branches is None or self.training:
            return own
        return torch.cat([own, self.branches.spans(x, _lengths(x, lengths))], dim=1)


def _lengths(x: Tensor, lengths: Tensor | Sequence[int] | None) -> Tensor:
    return (
        x.new_full(x.shape[:1], x.shape[1], dtype=torch.int64)
        if lengths is None
        else torch.as_tensor(lengths)
    )


class Classifier(nn.Linear):
    """The linear layer. Given the branches' values too, it is `share` times itself plus their classifier."""

    share: Tensor | None
    branch_weight: Tensor | None
    branch_bias: Tensor | None

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__(in_features, num_classes)
        for name in ("share", "branch_weight", "branch_bias"):
            self.register_buffer(name, None)

    def make_room(self, branches: Branches | None) -> None:
        """Take weights of zero for these branches, in place of any others."""
        self.share = self.branch_weight = self.branch_bias = None
        if branches:
            self.share, self.branch_bias = self.bias.new_ones(()), self.bias.new_zeros(self.out_features)
            self.branch_weight = self.bias.new_zeros(self.out_features, branches.out_features)

    def whole(self) -> tuple[Tensor, Tensor]:
        """The weights and biases that score a video outside training."""
        if self.share is None or self.branch_weight is None or self.branch_bias is None:
            return self.weight, self.bias
        weight = torch.cat([self.share * self.weight, self.branch_weight], dim=1)
        return weight, self.share * self.bias + self.branch_bias

    def forward(self, input: Tensor) -> Tensor:
        """Class scores. Whatever the head's precision, its input was normalised in single."""
        input = input.to(self.weight.dtype)
        return super().forward(input) if self.training else F.linear(input, *self.whole())
