"""The demo: drawn videos go through the whole pipeline, under order-aware and under average pooling."""

from pathlib import Path

from ocp_mmaction.features.progress import say
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.demo_videos import draw_set
from ocp_mmaction.workflows.running import train_and_test, with_baseline


def run_demo(out: Path, weights: Path | None = None) -> dict[str, float]:
    """Draw the videos into `out`, train both heads there, and return their test accuracy by name."""
    say(f"Drawing videos in {out / 'videos'}")
    draw_set(out / "videos" / "train", clips_a_class=8, seed=0)
    draw_set(out / "videos" / "test", clips_a_class=5, seed=1)
    config = load_config(CONFIGS / "ocp_demo.py")
    config.data.update(
        train=str(out / "videos/train"), test=str(out / "videos/test"), store=str(out / "features")
    )
    config.data.appearance.weights = weights and str(weights)
    accuracies = {}
    for name, experiment in {"order-aware": config, "average": with_baseline(config)}.items():
        say(f"Training with {name} pooling")
        experiment.update(work_dir=str(out / name), overwrite=True, log_level="WARNING")
        accuracies[f"{name} pooling"] = train_and_test(experiment)[1]["acc/top1"]
    return accuracies
