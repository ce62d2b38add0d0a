"""How well a model that knows two thirds of a set's classes tells the other third from them.

    python benchmarks/unfamiliar.py configs/ocp_jhmdb_fast.py [KEY=VALUE ...] [--draws 10] [--inside-training]

Each draw of the classes trains the config's model afresh, and scores all test clips. With --inside-training,
a fifth of the training sources stands in for those. The figure is the area under the ROC curve. Beside it are
the model's own highest probability, and the top score of a ridge regression on each clip's mean step, whose
strength is chosen by leaving one clip out. Features are made once, so an unsupervised motion encoder has seen
all classes' training videos, without their labels.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from mmengine.config import Config
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score

from ocp_mmaction.datasets.splits import fold_numbers
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.hooks import batches
from ocp_mmaction.engine.records import Prepared, Record, prepare_training
from ocp_mmaction.engine.survey import survey_splits
from ocp_mmaction.registered import FeatureSequenceDataset
from ocp_mmaction.workflows.configs import load_config
from ocp_mmaction.workflows.trials import run_trial

FOLDS = 5
COLUMNS = ("familiarity", "probability", "ridge", "known pass", "others pass")


def main(
    config: Path,
    overrides: Annotated[list[str] | None, typer.Argument()] = None,
    draws: int = 10,
    inside_training: bool = False,
) -> None:
    """Print each draw's figures, and their means."""
    recipe = load_config(config, overrides or [])
    recipe.randomness = dict(seed=0)
    [whole] = prepare_training(*survey_splits(DataBlock.of_config(recipe)), skip_bad=False)
    if "motion" in whole.description.streams:
        raise SystemExit("The motion stream's reduction has seen all classes' labels. Choose another recipe.")
    print(f"{'draw':<6}{''.join(f'{name:>13}' for name in COLUMNS)}")
    rows, count = [], len(whole.description.classes)
    for draw in range(draws):
        # Choices that are made inside training must not see the test's draws either.
        order = np.random.default_rng([draw, inside_training]).permutation(count)
        split = held_out(whole, draw % FOLDS) if inside_training else whole
        rows.append(score(recipe, split, sorted(order[: round(2 * count / 3)].tolist())))
        print(f"{draw:<6}{''.join(f'{value:13.3f}' for value in rows[-1])}", flush=True)
    print(f"{'mean':<6}{''.join(f'{value:13.3f}' for value in np.mean(rows, axis=0))}")


def held_out(whole: Prepared, fold: int) -> Prepared:
    """The training side alone, with one fold of its sources as the test side."""
    labels, groups = (np.array([record[key] for record in whole.train]) for key in ("label", "group"))
    is_held = fold_numbers(labels, np.unique(groups, return_inverse=True)[1], FOLDS) == fold
    train, test = ([whole.train[row] for row in np.flatnonzero(side)] for side in (~is_held, is_held))
    return replace(whole, train=train, test=test)


def of_classes(split: Prepared, known: Sequence[int]) -> Prepared:
    """The training side with these classes alone."""
    train = [each | dict(label=known.index(each["label"])) for each in split.train if each["label"] in known]
    classes = tuple(split.description.classes[label] for label in known)
    return Prepared(replace(split.description, classes=classes), train)


def score(recipe: Config, split: Prepared, known: Sequence[int]) -> list[float]:
    """The `COLUMNS` of a model of these classes."""
    prepared = of_classes(split, known)
    with tempfile.TemporaryDirectory() as scratch:
        model = run_trial(recipe, prepared, Path(scratch), timeline=False).model.eval()
    assert model.familiarity
    familiarity, probability = [], []
    with torch.no_grad():
        for batch in batches(model, unlabelled(split.test)):
            scores = model.scores(batch)
            familiarity += model.familiarity.of_clips(batch, scores).tolist()
            probability += scores.double().softmax(dim=1).amax(dim=1).tolist()

    def means(records: Sequence[Record]) -> np.ndarray:
        parts = [batch.map(mean_step) for batch in batches(model, unlabelled(records))]
        return torch.cat(parts).cpu().numpy()

    training = means(prepared.train)
    strengths = np.logspace(-3, 3, 13) * training.var(axis=0).sum()
    ridge = RidgeClassifierCV(strengths).fit(training, [record["label"] for record in prepared.train])
    tops = ridge.decision_function(means(split.test)).max(axis=1)

    is_known, passes = np.isin([each["label"] for each in split.test], known), np.array(familiarity) >= 0
    areas = [roc_auc_score(is_known, each) for each in (familiarity, probability, tops)]
    return [*areas, passes[is_known].mean(), passes[~is_known].mean()]


def unlabelled(records: Sequence[Record]) -> list[tuple[FeatureSequenceDataset, int]]:
    """The clips as `batches` takes them, each with a label that any model has."""
    dataset = FeatureSequenceDataset(records=[record | dict(label=0) for record in records])
    return [(dataset, row) for row in range(len(records))]


def mean_step(frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Each clip's mean, without its padding."""
    return torch.stack(
        [clip[:length].float().mean(dim=0) for clip, length in zip(frames, lengths, strict=True)]
    )


if __name__ == "__main__":
    typer.run(main)
