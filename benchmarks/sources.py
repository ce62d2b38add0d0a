"""CPU time of finding sources among drawn feature clips, at 5,000 and 50,000, or among your own clips.

In each drawn set, a tenth of the clips are noisy copies under unrelated names. Reading features is no part of
the time, since a run reads them anyway. Decoding a video for its sketch is.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from ocp_mmaction.datasets.annotations import Clip, read_set
from ocp_mmaction.datasets.feature_files import is_feature_file, read_features
from ocp_mmaction.datasets.sources import find_sources, sketch

CLASSES = 50
# The form of a name, and how many clips in a row are of one recording.
NAMES = {
    "counters": ("clip_{n:06d}", 1),
    "parts": ("rec{r:05d}_part{k}", 5),
    "siblings": ("rec{r:05d}_{k}", 5),
}


def drawn(count: int, form: str, run: int, shape: tuple[int, int]) -> tuple[list[Clip], dict, int]:
    """Clips, their features, and the true number of sources."""
    rng = np.random.default_rng(0)
    originals = count - count // 10
    scenes = rng.standard_normal((originals // run + 1, shape[1]), np.float32)
    clips, features = [], {}
    for n in range(count):
        noise = rng.standard_normal(shape, np.float32)
        if n < originals:
            label, name, values = n // run % CLASSES, form.format(n=n, r=n // run, k=n % run), noise / 2
            values += scenes[n // run]
        else:
            original = clips[rng.integers(originals)]
            label, name, values = original.label, f"x{n}", features[original.path] + noise / 20
        path = Path(f"/clips/class{label}/{name}.npy")
        clips.append(Clip(path, (label,), str(path)))
        features[path] = values
    return clips, features, -(-originals // run)


def timed(clips: Sequence[Clip], features: Mapping[Path, np.ndarray]) -> str:
    start = time.process_time()
    sketches = {clip.path: sketch(clip.path, features.get(clip.path)) for clip in clips}
    sketched = time.process_time()
    found = find_sources(clips, {clip.path: str(clip.path) for clip in clips}, sketches)
    sketching, finding = (
        1000 * each / len(clips) for each in (sketched - start, time.process_time() - sketched)
    )
    sources = len({clip.group for clip in found.clips})
    return f"{len(clips)} clips: {sketching:.3f} ms a clip to sketch, {finding:.3f} to find {sources} sources"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="?", type=Path, help="a folder per class, or a list")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5000, 50000])
    parser.add_argument("--shape", type=int, nargs=2, default=[12, 64], help="steps and channels")
    options = parser.parse_args()
    threadpool_limits(1)
    cv2.setNumThreads(1)
    timed(*drawn(200, *NAMES["counters"], (12, 8))[:2])  # loads the compiled kernels
    if options.clips:
        clips = read_set(options.clips).clips
        print(
            timed(
                clips, {clip.path: read_features(clip.path) for clip in clips if is_feature_file(clip.path)}
            )
        )
        return
    for kind, (form, run) in NAMES.items():
        for size in options.sizes:
            clips, features, sources = drawn(size, form, run, tuple(options.shape))
            print(f"{kind}, {timed(clips, features)} of {sources}")


if __name__ == "__main__":
    main()
