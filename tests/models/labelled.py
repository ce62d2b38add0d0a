import torch
from torch.nn import functional as F

from ocp_mmaction.models.examples import Examples


def examples_of(labels, num_classes, groups=None):
    """Unseen training videos with one class each. By default, each is its own source."""
    everyone = torch.ones(len(labels), dtype=torch.bool)
    groups = torch.arange(len(labels)) if groups is None else groups
    return Examples(F.one_hot(labels, num_classes).bool(), groups, everyone, ~everyone)
