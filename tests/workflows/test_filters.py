from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ocp_mmaction.workflows.filters import strongest_filters


def test_the_one_filter_that_decides_is_found_with_its_class_and_its_moment(make_model, make_clip):
    model = make_model({"features": 3}, num_filters=2, interval=2, pyramid=(1,))
    head = model.cls_head
    with torch.no_grad():
        for tensor in (head.pooling.centre, head.pooling.filters.bias, head.fc_cls.weight, head.fc_cls.bias):
            tensor.zero_()
        head.pooling.filters.weight[2 * 2 + 1] = torch.tensor([-1.0, 1.0])  # channel 2's second filter
        head.fc_cls.weight[1, 1 * 3 + 2], head.fc_cls.bias[0] = 1, 5
    rng, clips = np.random.default_rng(0), []
    for height, step in ((0, 3), (4, 5), (9, 7)):
        values = rng.normal(size=(10, 3)) * [1, 1, 0]
        values[step:, 2] = height
        clips.append(replace(make_clip({"features": values}, np.arange(11) / 2), path=Path(f"rises{height}")))

    first = strongest_filters(model, clips)[0]
    assert (first.channel, first.taps.tolist(), first.speaks_for) == (2, [-1, 1], "b")
    assert [(each.path.name, each.strength) for each in first.responses] == [
        ("rises9", 9),
        ("rises4", 4),
        ("rises0", 0),
    ]
    best = first.responses[0]
    assert (best.start, best.end, best.signal.tolist()) == (3, 4, [0, 0, 0, 9, 9, 9])
