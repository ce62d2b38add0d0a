import itertools
import subprocess
import sys
from pathlib import Path
from threading import Barrier, Event
from types import SimpleNamespace

import joblib
import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.batches import run_batch
from ocp_mmaction.parallel.cores import share_of_cores


def jobs(count):
    return [SimpleNamespace(path=Path(f"{number}.avi"), number=number) for number in range(count)]


@pytest.mark.parametrize(
    ("environment", "cores"),
    [
        ({}, 16),
        ({"SLURM_CPUS_PER_TASK": "6"}, 6),
        ({"SLURM_CPUS_PER_TASK": "64"}, 16),
        ({"SLURM_CPUS_PER_TASK": "6", "LOCAL_WORLD_SIZE": "2"}, 3),
        ({"LOCAL_WORLD_SIZE": "32"}, 1),
    ],
)
def test_cores_are_shared_with_slurms_other_tasks_and_the_other_ranks(monkeypatch, environment, cores):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr("os.environ", environment)
    assert share_of_cores() == cores


def test_few_jobs_run_side_by_side_and_divide_the_cores():
    together = Barrier(3, timeout=60)

    def work(job, allowance):
        together.wait()
        return allowance.threads

    assert [threads for _, threads in run_batch(work, jobs(3), 7)] == [2, 2, 2]


def test_bad_input_stops_no_other_job():
    def work(job, allowance):
        if job.number == 3:
            raise InputError("bad")
        return 10 * job.number

    found = {job.number: str(outcome) for job, outcome in run_batch(work, jobs(9), 2)}
    assert found == {number: str(10 * number) for number in range(9)} | {3: "bad"}


def test_another_error_stops_the_batch_and_its_video_is_named(caplog):
    with pytest.raises(ZeroDivisionError):
        list(run_batch(lambda job, allowance: 1 / (job.number - 2), jobs(4), 2))
    assert "2.avi" in caplog.text


def test_closing_stops_an_endless_job_and_starts_few_of_the_rest():
    started, is_running = [], Event()

    def work(job, allowance):
        started.append(job.number)
        if job.number == 0:
            return is_running.wait(60)
        is_running.set()
        return sum(allowance.until_stopped(itertools.count()))

    outcomes = run_batch(work, jobs(100), 2)
    next(outcomes)
    outcomes.close()
    assert 2 <= len(started) <= 4


def test_ocp_trajectories_starts_without_torch(tmp_path):
    ocp = Path(sys.executable).with_name("ocp")
    command = [sys.executable, "-X", "importtime", ocp, "trajectories", "gone.avi"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    loaded = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "ocp_mmaction.parallel.batches" in loaded
    assert not loaded & {"torch", "sklearn", "mmengine"}
