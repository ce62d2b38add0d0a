from pathlib import Path

import numpy as np
import pytest
import torch

from ocp_mmaction.checkpoints.description import Description
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.clips import ClipFeatures


@pytest.fixture(scope="session")
def make_model():
    """Makes a model of three classes whose weights and scales are all random."""

    def make(streams, **head):
        description = Description(("a", "b", "c"), streams)
        model = FeatureRecognizer(dict(type="OrderAwareConvHead", **head), description=description)
        torch.manual_seed(0)
        for tensor in [*model.parameters(), model.cls_head.normalise.mean, model.cls_head.pooling.centre]:
            tensor.data.normal_(std=0.3)
        return model.eval()

    return make


@pytest.fixture(scope="session")
def make_clip():
    def make(streams, edges=None):
        streams = {name: np.asarray(stream, np.float32) for name, stream in streams.items()}
        steps = len(next(iter(streams.values())))
        return ClipFeatures(
            Path("clip"), streams, np.arange(steps + 1.0) if edges is None else edges, "steps"
        )

    return make
