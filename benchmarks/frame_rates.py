"""What a model gets right on videos of a lower frame rate than it was trained on.

    python benchmarks/frame_rates.py CONFIG CHECKPOINT [KEY=VALUE ...]

The config's test clips keep every second or third frame. They are then read at the model's working rate, and
as if the frames that are left were all there had been.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ocp_mmaction import Predictor
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.survey import survey_test_set
from ocp_mmaction.video import read_frames
from ocp_mmaction.workflows.configs import load_config

READINGS = {
    "all frames": (1, 1),
    "half": (2, 2),
    "half, own rate": (2, 1),
    "third": (3, 3),
    "third, own rate": (3, 1),
}


def main(
    config: Path, checkpoint: Path, overrides: Annotated[list[str] | None, typer.Argument()] = None
) -> None:
    """Print the top-1 of each reading: every so many frames, said to be so many times slower."""
    predictor = Predictor(checkpoint)
    trained = predictor.model.description
    if not (trained.encoder and (rate := trained.encoder.settings.video.working_fps)):
        raise SystemExit(f"{checkpoint} has no working rate.")
    test, _ = survey_test_set(DataBlock.of_config(load_config(config, overrides or [])), trained)
    for name, (every, slower) in READINGS.items():
        hits = []
        for clip in test.clips:
            images = [frame.image for frame in read_frames(clip.path, trained.encoder.settings.video)]
            answer = predictor(images[::every], fps=rate / slower, bgr=True)
            hits.append(answer.label == trained.classes[clip.label])
        print(f"{name:<16}{np.mean(hits):7.1%} of {len(hits)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
