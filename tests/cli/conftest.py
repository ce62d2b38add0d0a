import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from ocp_mmaction.cli import main


@pytest.fixture(scope="session")
def ocp():
    """Runs the command in this process. An exception that would be a traceback fails the test."""

    def run(*words, fails=False):
        out, err = io.StringIO(), io.StringIO()
        argv = mock.patch.object(sys, "argv", ["ocp", *map(str, words)])
        with argv, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main()
        done = SimpleNamespace(out=out.getvalue(), err=f"{err.getvalue()}{stop.value.code or ''}")
        assert bool(stop.value.code) == fails, done
        return done

    return run


@pytest.fixture(scope="session")
def write_ramps():
    """Writes two classes that differ in order alone: one channel rises, or falls."""

    def write(folder, sizes=(10, 10), names=("down", "up"), steps=12, width=6, scale=1.0):
        rng = np.random.default_rng(sum(sizes))
        for name, size, direction in zip(names, sizes, (-1, 1), strict=True):
            (folder / name).mkdir(parents=True)
            for number in range(size):
                features = rng.normal(1, 0.05, (steps, width))
                features[:, 0] += direction * np.linspace(-1, 1, steps)
                np.save(folder / name / f"take{number}.npy", scale * features)
        return folder

    return write


@pytest.fixture(scope="session")
def feature_run(ocp, write_ramps, tmp_path_factory):
    """A model of feature files, with names that a config, a spreadsheet or a plot could take for code."""
    root = tmp_path_factory.mktemp("features") / 'it\'s "{{$HOME:x}}" {{{ fileDirname }}}'
    names = ("=down $x^$", "上 {{$HOME:up}}")
    clips = write_ramps(root / "clips", sizes=(25, 25), names=names)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        done = ocp("train", "clips", "--out", "out")
    return SimpleNamespace(clips=clips, out=root / "out", names=names, printed=done)


@pytest.fixture(scope="session")
def small_options(small_data):
    """Options that shrink the default recipe, and keep its fusion."""
    blocks = {name: small_data[name] for name in ("appearance", "motion")} | {"video": {"short_side": 120}}
    options = [f"data.{name}.{key}={value}" for name, block in blocks.items() for key, value in block.items()]
    return ["--cfg-options", *options, "model.fusion.type=GlobalFisherFusion"]


@pytest.fixture(scope="session")
def video_run(ocp, drawn_videos, small_options, tmp_path_factory):
    out, clips = tmp_path_factory.mktemp("video_run"), drawn_videos / "test"
    done = ocp("train", drawn_videos / "train", "--test", clips, "--out", out, *small_options)
    return SimpleNamespace(clips=clips, out=out, printed=done)
