"""After any fault, the same command goes on where it stopped and ends with the same features."""

import ctypes
import hashlib
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import threading
from functools import partial

import pytest
import torch

from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.features import extraction
from tests.processes import OCP, TRAIN, Command, start_server, stored, write_config


@pytest.fixture(scope="module")
def config(small_data, tmp_path_factory):
    path = write_config(tmp_path_factory.mktemp("config"), small_data)
    start_server(path)
    return path


@pytest.fixture(scope="module")
def clean(config, tmp_path_factory):
    """The folder of a run without faults."""
    folder = tmp_path_factory.mktemp("clean")
    Command(folder, OCP, "prepare", config).wait()
    return folder


@pytest.fixture
def prepare(config, tmp_path):
    return partial(Command, tmp_path, OCP, "prepare", config)


@pytest.fixture
def check_resuming(prepare, clean, tmp_path):
    """Checks that the command now completes the store, and leaves finished videos and entries alone."""

    def check():
        expected, found = stored(clean), stored(tmp_path)
        whole = {name: (tmp_path / name).stat() for name in found if found[name] == expected[name]}
        unfinished = {name.stem for name in expected if name not in whole}
        resumed = prepare().wait()
        assert stored(tmp_path) == expected
        assert {hashlib.sha256(path.read_bytes()).hexdigest()[:32] for path in resumed.decoded} <= unfinished
        assert len(set(resumed.decoded)) == len(resumed.decoded)
        for name, before in whole.items():
            assert name.stem in unfinished or (tmp_path / name).stat().st_mtime_ns == before.st_mtime_ns

    return check


def signal_at(number, step, delay=0.0):
    """Send a signal `delay` seconds after the start or the end of a write, counted from 0."""
    steps = itertools.count()

    def hook(event, arguments):
        if event in ("open", "os.rename") and ".partial-" in str(arguments[0]) and next(steps) == step:
            if delay:
                threading.Timer(delay, os.kill, (os.getpid(), number)).start()
            else:
                os.kill(os.getpid(), number)

    sys.addaudithook(hook)


def limit_files_from(word, skip, size, fatal=False):
    """Let files grow to `size` bytes only, from the `skip`-th file written after a path with `word` in it."""
    seen = []

    def hook(event, arguments):
        if event == "open" and "w" in str(arguments[1]) and (seen or word in str(arguments[0])):
            seen.append(arguments[0])
            if len(seen) > skip:
                resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    if fatal:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    sys.addaudithook(hook)


def crash_seventh_video(hard):
    calls, track = itertools.count(1), extraction.FrameTracker

    def crashing(*arguments, **options):
        if next(calls) == 7:
            if hard:
                ctypes.string_at(0)
            raise MemoryError
        return track(*arguments, **options)

    extraction.FrameTracker = crashing


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_at_any_moment_loses_no_finished_video(prepare, clean, check_resuming, tmp_path, seed):
    rng = random.Random(seed)
    step, delay = rng.randrange(2 * len(stored(clean))), seed % 2 * rng.uniform(0, 0.1)
    prepare(fault=partial(signal_at, signal.SIGKILL, step, delay)).wait(-signal.SIGKILL)
    assert stored(tmp_path).items() <= stored(clean).items()
    check_resuming()


def test_ctrl_c_stops_quietly_and_leaves_nothing_half_written(prepare, check_resuming, tmp_path):
    stopped = prepare(fault=partial(signal_at, signal.SIGINT, 7)).wait(130)
    assert "Traceback" not in stopped.output
    assert len(stopped.decoded) < 10
    assert not list(tmp_path.rglob(".partial*"))
    check_resuming()


@pytest.mark.parametrize("word", ["trajectories-", ".npz", "global-"])
def test_a_full_disk_is_a_message(prepare, check_resuming, tmp_path, word):
    stopped = prepare(fault=partial(limit_files_from, word, 0, 3000)).wait(1)
    assert "Finished videos are kept" in stopped.output
    assert "Traceback" not in stopped.output
    assert not list(tmp_path.rglob(".partial*"))
    check_resuming()


def test_a_worker_s_exception_names_its_video(prepare, check_resuming):
    assert "while preparing /" in prepare(fault=partial(crash_seventh_video, hard=False)).wait(1).output
    check_resuming()


def test_a_worker_s_segmentation_fault_loses_no_finished_video(prepare, check_resuming):
    prepare(fault=partial(crash_seventh_video, hard=True)).wait(-signal.SIGSEGV)
    check_resuming()


@pytest.mark.parametrize("cut", [False, True])
def test_damaged_entries_and_a_damaged_encoder_are_rebuilt(clean, check_resuming, tmp_path, cut):
    shutil.copytree(clean / "store", tmp_path / "store")
    for place in tmp_path.glob("store/v1/*"):
        path = max(place.iterdir()) if place.is_dir() else place
        content = bytearray(path.read_bytes())
        middle = len(content) // 2
        content[middle : middle + 100] = b"?" * 100
        path.write_bytes(content[:middle] if cut else content)
    [encoder] = tmp_path.glob("store/v1/*.npz")
    damaged = encoder.read_bytes()
    check_resuming()
    assert encoder.read_bytes() != damaged


def test_what_a_kill_left_is_deleted_once_no_job_can_be_writing_it(prepare, tmp_path):
    for _ in range(2):
        prepare(fault=partial(signal_at, signal.SIGKILL, 1)).wait(-signal.SIGKILL)
    old, recent = tmp_path.rglob(".partial*")
    os.utime(old, (0, 0))
    prepare().wait()
    assert list(tmp_path.rglob(".partial*")) == [recent]


def test_two_jobs_share_a_store(prepare, clean, tmp_path):
    for job in [prepare(), prepare()]:
        job.wait()
    assert stored(tmp_path) == stored(clean)
    assert not list(tmp_path.rglob(".partial*"))


def test_bad_videos_are_all_listed_after_the_others_are_prepared(prepare, clean, drawn_videos, tmp_path):
    test = shutil.copytree(drawn_videos / "test", tmp_path / "test")
    whole = (test / "slide-spin/test0.mp4").read_bytes()
    (test / "slide-spin/cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    (test / "spin-slide/empty.avi").touch()
    output = prepare("--cfg-options", f"data.test={test}").wait(1).output
    assert all(word in output for word in ("2 clips", "cut.mp4", "empty.avi", "--skip-bad"))
    assert stored(tmp_path) == stored(clean)
    assert not prepare("--skip-bad", "--cfg-options", f"data.test={test}").wait().decoded


@pytest.fixture(scope="module")
def train(config, clean):
    """Trains for three epochs, keeping a single checkpoint."""
    hook = "default_hooks.checkpoint"
    options = [f"data.store={clean / 'store'}", "train_cfg.max_epochs=3"]
    options += [f"{hook}.interval=1", f"{hook}.max_keep_ckpts=1"]
    return lambda folder, *flags, **more: Command(
        folder, TRAIN, config, *flags, "--cfg-options", *options, **more
    )


@pytest.fixture(scope="module")
def final_weights(train, clean):
    train(clean).wait()
    return read_checkpoint(clean / "run/epoch_3.pth")["state_dict"]


# The files written are: a checkpoint, `last_checkpoint`, the second checkpoint, `last_checkpoint` again.
@pytest.mark.parametrize("skip", [2, 3])
def test_a_kill_inside_a_checkpoint_s_write_does_not_stop_resuming(train, final_weights, tmp_path, skip):
    train(tmp_path, fault=partial(limit_files_from, ".pth", skip, 10, fatal=True)).wait(-signal.SIGXFSZ)
    assert "resumed epoch: 1" in train(tmp_path, "--resume").wait().output
    assert [path.name for path in tmp_path.glob("run/epoch*")] == ["epoch_3.pth"]
    found = read_checkpoint(tmp_path / "run/epoch_3.pth")["state_dict"]
    torch.testing.assert_close(found, final_weights, rtol=0, atol=0)
