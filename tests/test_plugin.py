"""What importing the package does to the process, and what it leaves alone."""

import re
import subprocess
import sys

import pytest

import ocp_mmaction.registered  # noqa: F401

REGISTERED = """
from mmengine.registry import MODELS
assert MODELS.get("mmaction.OrderAwareConvHead")
"""


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # With torch 2.4, mmengine draws this warning by itself.
    assert not re.sub(r".*zero_optimizer\.py:\d+: DeprecationWarning.*\n.*\n", "", done.stderr)


def test_the_layer_and_the_tracker_load_nothing_of_openmmlab_and_it_can_be_imported_afterwards():
    run(f"""
import sys
import ocp_mmaction.pooling, ocp_mmaction.trajectories
assert not {{"mmaction", "mmengine", "mmcv", "mim"}} & set(sys.modules)
from mmaction.apis import init_recognizer
{REGISTERED}""")


@pytest.mark.parametrize(
    "imports",
    [
        "import mmaction.registry, ocp_mmaction",
        "import ocp_mmaction, mmengine.runner\nassert mmengine.runner.Runner.from_cfg.__wrapped__",
        "from ocp_mmaction.datasets.annotations import read_split",
    ],
)
def test_everything_is_registered_in_any_order_of_imports(imports):
    run(imports + REGISTERED)


def test_mmengine_s_own_hooks_and_functions_are_its_own():
    from mmengine.fileio import file_client
    from mmengine.hooks import CheckpointHook, checkpoint_hook
    from mmengine.runner import runner

    for namespace in (checkpoint_hook, runner, file_client, CheckpointHook):
        for name, value in vars(namespace).items():
            assert "ocp_mmaction" not in str(getattr(value, "__module__", "")), name


def test_the_missing_localizer_says_what_to_do():
    from mmaction.models.localizers import DRN

    if DRN.__module__.startswith("mmaction."):
        pytest.skip("mmaction2 is installed from source")
    with pytest.raises(ImportError, match="from source"):
        DRN()
