from pathlib import Path

import pytest
from mmengine.config import Config

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, Span
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.survey import Survey
from ocp_mmaction.features.inventory import Inventory, Item
from ocp_mmaction.features.store import Store
from ocp_mmaction.workflows.adjusting import suit_segments, suit_step


def suited(seconds, reduction=None, **data):
    """The config and the store's settings for segments of these lengths, by class, at 30 frames a second."""
    config = Config(
        dict(
            data=dict(step=5, motion=dict(reduction=reduction), **data),
            model=dict(fusion=dict(cost=1), cls_head={}),
        )
    )
    path, block = Path("a.mp4"), DataBlock.from_dict(config.data)
    clips = [Clip(path, (label,), "a", span=Span(0, each)) for label in (0, 1) for each in seconds[label]]
    inventory, store = Inventory({path: Item(path, "digest", 3000)}, {}), Store(Path("store"), block.features)
    train = LabelledSet(classes=("a", "b"), clips=tuple(clips), unit="seconds")
    survey = suit_segments(config, Survey(block, inventory, store, durations={path: 100}))
    return config, suit_step(config, train, survey).store.settings


@pytest.mark.parametrize(
    ("seconds", "step"),
    [([[3], [3]], 5), ([[3.6], [4.5]], 10), ([[14], [14]], 40), ([[14, 14, 14], [0.7]], 10)],
)
def test_long_segments_get_fewer_steps_unless_a_class_is_brief(seconds, step):
    config, settings = suited(seconds)
    assert config.data.step == settings.step == step


def test_brief_segments_get_more_steps():
    assert suited([[0.3], [0.3]])[1].step == 2


@pytest.mark.parametrize(("fps", "step"), [(30, 5), (20, 5), (15, 3), (10, 2), (2, 1)])
def test_a_step_lasts_as_long_at_a_low_frame_rate(fps, step):
    assert suited([[], []], working_fps=fps)[1].step == step


def test_motion_is_tracked_only_if_the_steps_read_it():
    config, settings = suited([[1], [1]])
    assert config.model.fusion is None and settings.motion is None
    assert suited([[1], [1]], reduction="pca")[1].motion.reduction == "pca"
