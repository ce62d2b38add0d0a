import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import ocp_mmaction
from ocp_mmaction.kernels.simd import LANES
from ocp_mmaction.trajectories import TrackSettings, Trajectories, track

TRACK = """
import numpy as np
from ocp_mmaction.kernels.simd import LANES
from ocp_mmaction.trajectories import TrackSettings, track
np.savez("found", lanes=LANES, rows=next(track(np.load("images.npy"), TrackSettings(length=3))).rows)
"""


def test_the_vector_width_of_other_processors_gives_the_same_trajectories(tmp_path):
    """LLVM lowers vectors of any width to this processor, so the choice can be turned round in a copy."""
    package = tmp_path / "ocp_mmaction"
    shutil.copytree(Path(ocp_mmaction.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    simd = package / "kernels" / "simd.py"
    simd.write_text(simd.read_text().replace('"+avx512f" in', '"+avx512f" not in'))
    background = np.random.default_rng(0).integers(0, 256, (25, 31, 3), np.uint8).repeat(3, 0).repeat(3, 1)
    images = np.stack([background] * 4)
    for frame, image in enumerate(images):
        image[20:50, 20 + 2 * frame : 50 + 2 * frame] = background[:30, :30]
    np.save(tmp_path / "images.npy", images)
    subprocess.run([sys.executable, "-c", TRACK], cwd=tmp_path, check=True)
    other, settings = np.load(tmp_path / "found.npz"), TrackSettings(length=3)
    assert {int(other["lanes"]), LANES} == {8, 16}
    expected = Trajectories.concatenate(track(images, settings), settings)
    assert len(expected) > 20
    np.testing.assert_allclose(other["rows"], expected.rows, atol=0.01)
