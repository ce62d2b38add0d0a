"""The demo: drawn videos go through the whole pipeline, under order-aware and under average pooling."""

from pathlib import Path
from typing import Any

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import claimed
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.video import find_videos, left_out
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.demo_videos import draw_set, set_paths
from ocp_mmaction.workflows.plots import draw_prediction
from ocp_mmaction.workflows.predicting import Predictor
from ocp_mmaction.workflows.training import train_model

# For each side, the clips of a class and the seed.
SIDES = {"train": (8, 0), "test": (5, 1)}


def run_demo(out: Path, weights: Path | None = None) -> dict[str, Any]:
    """Draw videos into `out`, train as `ocp train` does, explain one test clip, and return the metrics."""
    videos, model, picture = out / "videos", out / "demo_model", out / "explanation.png"
    with claimed(out, "--out"):
        _refuse_others_files(videos, model, picture)
        say(f"Drawing videos in {videos}")
        for side, (count, seed) in SIDES.items():
            draw_set(videos / side, count, seed)
        config = load_config(CONFIGS / "ocp_demo.py")
        config.data.update(
            train=str(videos / "train"), test=str(videos / "test"), store=str(out / "features")
        )
        config.data.appearance.weights = weights and str(weights)
        metrics = train_model(config, model, overwrite=True)
        predictor = Predictor(model / "model.pth")
        draw_prediction(picture, predictor(find_videos(videos / "test")[0], explain=True))
    return metrics


def _refuse_others_files(videos: Path, model: Path, picture: Path) -> None:
    """The demo knows its own work by its videos' names, and by its model's list of them."""
    own = [path for side, (count, seed) in SIDES.items() for path in set_paths(videos / side, count, seed)]
    others = left_out(videos, own) if videos.exists() else []
    listed = model / "train.csv"
    has_own_model = listed.is_file() and own[0].name.encode() in listed.read_bytes()
    if not has_own_model:
        others += (left_out(model, []) if model.exists() else []) + ([picture] if picture.exists() else [])
    if others:
        raise InputError(
            f"{others[0]} is not the demo's, which would train on it or replace it. Choose another --out."
        )
