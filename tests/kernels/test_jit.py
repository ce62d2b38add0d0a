import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import ocp_mmaction
from ocp_mmaction.kernels.jit import sources_of

PACKAGE = Path(ocp_mmaction.__file__).parent
PROBE = """
from ocp_mmaction.inlined import doubled
from ocp_mmaction.kernels.jit import kernel

@kernel
def answer():
    return doubled()

def report():
    print(answer(), "cached" if answer.stats.cache_hits else "compiled")
"""
INLINED = """
from ocp_mmaction.kernels.jit import subroutine
from ocp_mmaction.kernels.simd import LINE

@subroutine
def doubled():
    return 2 * LINE
"""


@pytest.fixture
def copy(tmp_path):
    """A package of the real kernels/, and a kernel that reaches a constant there through a subroutine."""
    package = tmp_path / "ocp_mmaction"
    shutil.copytree(PACKAGE / "kernels", package / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in (("__init__", ""), ("probe", PROBE), ("inlined", INLINED)):
        (package / f"{name}.py").write_text(text)
    return package


def report(package, **environment):
    command = [sys.executable, "-B", "-c", "from ocp_mmaction.probe import report; report()"]
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_when_and_only_when_a_source_of_its_own_changes(copy):
    assert report(copy) == "32 compiled"
    edit(copy / "kernels/lanes.py", "WIDTH = 64", "WIDTH = 32")
    assert report(copy) == "32 cached"
    edit(copy / "kernels/simd.py", "LINE = 16", "LINE = 17")
    assert report(copy) == "34 compiled"
    edit(copy / "inlined.py", "2 *", "3 *")
    assert report(copy) == "51 compiled"


def test_an_install_that_cannot_be_written_caches_elsewhere_or_not_at_all(copy, tmp_path):
    (blocked := copy / "__pycache__").touch()  # unlike permissions, this stops root too
    report(copy, NUMBA_CACHE_DIR=str(tmp_path / "elsewhere"))
    assert list((tmp_path / "elsewhere").rglob("probe.answer*.nbi"))
    assert report(copy, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "32 compiled"


def test_every_kernel_follows_all_that_its_module_imports():
    graph = grimp.build_graph("ocp_mmaction", cache_dir=None)
    modules = graph.find_modules_that_directly_import("ocp_mmaction.kernels.jit")
    assert {module.split(".")[1] for module in modules} >= {"pooling", "trajectories", "encoding"}
    for module in modules:
        assert set(sources_of(module)) == {module} | graph.find_upstream_modules(module)


def test_nothing_uses_numbas_own_cache():
    assert [path.name for path in PACKAGE.rglob("*.py") if "cache=True" in path.read_text()] == []
