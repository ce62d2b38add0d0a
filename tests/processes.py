"""Real commands in real processes that start in milliseconds: each is forked from one that has run before."""

import multiprocessing
import os
import resource
import runpy
import signal
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

from ocp_mmaction.features import extraction
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.preparing import prepare_config

REPOSITORY = Path(__file__).parents[1]
OCP, TRAIN, TEST = (
    Path(sys.executable).with_name("ocp"),
    *(REPOSITORY / f"tools/{n}.py" for n in ("train", "test")),
)
_CONTEXT = multiprocessing.get_context("forkserver")


def write_config(folder, data):
    """A config whose store and work_dir are in the folder that a command runs in."""
    motion = dict(data["motion"], fit_videos=4)
    data = dict(data, store="store", video=dict(short_side=72), motion=motion)
    path = folder / "config.py"
    path.write_text(f"_base_ = [{str(CONFIGS / '_base_/paper.py')!r}]\ndata = {data!r}\nwork_dir = 'run'\n")
    return path


def start_server(config):
    """Start the process to fork from. It prepares `config` once, which loads every compiled kernel."""
    # Thread pools and CUDA do not survive a fork.
    quiet = dict(OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1", CUDA_VISIBLE_DEVICES="")
    with mock.patch.dict(os.environ, quiet, PYTHONPATH=str(REPOSITORY), WARM_UP_CONFIG=str(config)):
        _CONTEXT.set_forkserver_preload(["pytest", "torch.distributed.run", __name__])
        forkserver.ensure_running()


class Command:
    """A Python script with its arguments, started in `folder`, after `fault` has been called there."""

    def __init__(self, folder, *words, fault=None, **environment):
        folder.mkdir(exist_ok=True)
        self._log = folder / f"command{len(list(folder.glob('command*.log')))}.log"
        self._log.touch()
        arguments = (self._log, list(map(str, words)), fault, environment)
        self._process = _CONTEXT.Process(target=_run, args=arguments)
        self._process.start()

    def wait(self, status=0):
        """Check the exit status, and note the `output` and the videos that were `decoded`."""
        self._process.join(600)
        self._process.kill()
        self.output = self._log.read_text()
        assert self._process.exitcode == status, self.output
        decoded = self._log.with_suffix(".decoded")
        self.decoded = sorted(map(Path, decoded.read_text().splitlines())) if decoded.exists() else []
        return self


def stored(folder):
    """The bytes of each entry in a folder's store. Which digests it remembers depends on the videos' age."""
    entries = [path for path in folder.glob("store/*/*/[!.]*.npy") if path.parent.name != "digests"]
    return {path.relative_to(folder): path.read_bytes() for path in entries}


def _run(log, words, fault, environment):
    os.chdir(log.parent)
    os.environ.update(environment)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    read_frames = extraction.read_frames

    def noting(path, settings):
        with log.with_suffix(".decoded").open("a") as file:
            print(path, file=file)
        return read_frames(path, settings)

    extraction.read_frames = noting
    if fault:
        fault()
    sys.argv = words
    runpy.run_path(words[0], run_name="__main__")


if warm_up := os.environ.pop("WARM_UP_CONFIG", None):
    import timm  # noqa: F401 - which every command would import again

    # Without the network: the threads of its engines and of PyTorch do not survive a fork.
    options = [f"data.store={Path(warm_up).with_name('warm-up')}", "data.appearance=None"]
    prepare_config(load_config(Path(warm_up), options))
