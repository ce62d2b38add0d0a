"""Scoring a saved model on labelled clips that it has not seen."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_testing
from ocp_mmaction.engine.runner import reading_only
from ocp_mmaction.engine.survey import refuse_bad_clips, survey_test_set
from ocp_mmaction.files import claimed
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.registered import FeatureSequenceDataset
from ocp_mmaction.workflows import results
from ocp_mmaction.workflows.figures import metrics_of
from ocp_mmaction.workflows.predicting import load_model
from ocp_mmaction.workflows.trials import answer


def score_model(
    checkpoint: Path,
    data: dict[str, Any],
    weights: Path | None = None,
    out: Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Test a model, and return the metrics.

    Args:
        checkpoint: A model that was trained from a `data` block, as by `ocp train`.
        data: A `data` block that names the test clips. Without a store, their features are not kept.
        weights: A local file of the first network's weights.
        out: A folder for the metrics and the predictions.
        overwrite: Replace earlier results there.
    """
    model = load_model(checkpoint, weights)
    with ExitStack() as stack:
        if out:
            stack.enter_context(claimed(out, "--out"))
            staging = stack.enter_context(results.staged(out, results.OUTPUTS, overwrite))
        block = DataBlock.from_dict({"store": stack.enter_context(TemporaryDirectory()), **data})
        description = model.description
        if model.fusion and block.read_test_set(description).unit:
            say(
                "A recording's global Fisher vector says nothing of one segment, so the head is tested alone."
            )
            model.fusion = None
        if description.encoder:
            description = replace(description, encoder=description.encoder.making(model.stream_names))
        test, survey = survey_test_set(block, description, with_sources=True)
        refuse_bad_clips(survey.inventory, block.skip_bad)
        prepared = prepare_testing(test, survey, block.skip_bad, description)
        answers = answer(
            model, FeatureSequenceDataset(records=reading_only(model.stream_names, prepared.test))
        )
        metrics = metrics_of(answers, model, prepared.skipped)
        if out:
            results.write(staging, answers, metrics)
    return metrics
