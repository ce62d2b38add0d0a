"""The image network of the released files, with weights from a generator whose stream never changes."""

import numpy as np
import timm
import torch

NETWORK = dict(model="test_resnet.r160_in1k", size=64)


def save_weights(path):
    rng = np.random.RandomState(0)
    state = timm.create_model(NETWORK["model"], zero_init_last=False).state_dict()
    for name in sorted(state):
        if state[name].ndim > 1:
            spread = (2 / state[name][0].numel()) ** 0.5
            state[name] = torch.tensor(rng.normal(0, spread, state[name].shape), dtype=torch.float32)
    torch.save(state, path)
    return str(path)
