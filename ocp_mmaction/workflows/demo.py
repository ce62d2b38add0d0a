"""The demo: drawn videos go through the whole pipeline, under order-aware and under average pooling."""

from pathlib import Path
from typing import Any

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.video import find_videos
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.demo_videos import draw_set
from ocp_mmaction.workflows.plots import draw_prediction
from ocp_mmaction.workflows.predicting import Question, predict
from ocp_mmaction.workflows.training import train_model


def run_demo(out: Path, weights: Path | None = None) -> dict[str, Any]:
    """Draw videos into `out`, train as `ocp train` does, explain one test clip, and return the metrics."""
    videos, model = out / "videos", out / "demo_model"
    say(f"Drawing videos in {videos}")
    draw_set(videos / "train", clips_a_class=8, seed=0)
    draw_set(videos / "test", clips_a_class=5, seed=1)
    config = load_config(CONFIGS / "ocp_demo.py")
    config.data.update(train=str(videos / "train"), test=str(videos / "test"), store=str(out / "features"))
    config.data.appearance.weights = weights and str(weights)
    metrics = train_model(config, model, overwrite=True)
    [answer] = predict(model / "model.pth", find_videos(videos / "test")[:1], Question(explain=True))
    if isinstance(answer, InputError):
        raise answer
    draw_prediction(out / "explanation.png", answer)
    return metrics
