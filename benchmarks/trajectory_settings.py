"""What cheaper motion settings save and lose, by cross-validation inside split 1's training videos.

The classifier is kernel ridge regression on the global Fisher vector, alone and plus a network's kernel.
Folds keep each source video's clips together. The encoder sees no labels, and is fitted once on all folds.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.preprocessing import KernelCenterer
from threadpoolctl import threadpool_limits

from ocp_mmaction.datasets.annotations import Clip, read_split
from ocp_mmaction.encoding import TrajectoryEncoder
from ocp_mmaction.features.motion import pack_trajectories, unpack_trajectories
from ocp_mmaction.trajectories import TrackSettings, Trajectories, track
from ocp_mmaction.video import read_frames

# The tracker's settings, the Gaussians, and the rows that those are fitted on.
SETTINGS = {
    "full": (TrackSettings(length=9), 256, 256_000),
    "half size": (TrackSettings(length=9, short_side=120, patch=16, stride=3), 128, 64_000),
}
FOLDS, REPEATS, RIDGE = 5, 6, 0.1


def scaled_kernel(vectors: np.ndarray) -> np.ndarray:
    kernel = KernelCenterer().fit_transform((vectors @ vectors.T).astype(float))
    return kernel / kernel.diagonal().mean()


def network_kernel(clips: Sequence[Clip], folder: Path) -> np.ndarray:
    """Of each clip's mean and, at half the weight, the difference of its halves."""
    sequences = [np.load(folder / f"{clip.path.stem}.npy").astype(np.float32) for clip in clips]
    means = np.array([steps.mean(axis=0) for steps in sequences])
    changes = np.array(
        [steps[len(steps) // 2 :].mean(0) - steps[: max(1, len(steps) // 2)].mean(0) for steps in sequences]
    )
    return scaled_kernel(np.hstack([means, changes * 0.5**0.5]) / np.tile(means.std(axis=0), 2))


def motion_kernel(clips: Sequence[Clip], tracks: TrackSettings, gaussians: int, samples: int) -> np.ndarray:
    packed, tracking = [], 0.0
    for clip in clips:
        images = [frame.image for frame in read_frames(clip.path)]
        started = time.process_time()
        packed.append(pack_trajectories(Trajectories.concatenate(track(images, tracks), tracks)))
        tracking += time.process_time() - started

    def videos() -> Iterator[Trajectories]:
        return (unpack_trajectories(rows, tracks) for rows in packed)

    started = time.process_time()
    encoder = TrajectoryEncoder(gaussians, samples, position=True, mirror=True).fit(videos())
    fitted = time.process_time()
    vectors = encoder.transform(videos())
    encoding = time.process_time() - fitted
    print(f"  CPU seconds: {fitted - started:.0f} to fit; for a clip,", end=" ")
    print(f"{tracking / len(clips):.3f} to track and {encoding / len(clips):.3f} to encode")
    return scaled_kernel(vectors)


def shares_right(kernel: np.ndarray, labels: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each clip, the share of the repeats in which it was held out and classified rightly."""
    targets = np.eye(labels.max() + 1)[labels]
    model, right = KernelRidge(RIDGE, kernel="precomputed"), []
    for seed in range(REPEATS):
        folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels, sources)
        scores = cross_val_predict(model, kernel, targets - targets.mean(), cv=list(folds))
        right.append(scores.argmax(axis=1) == labels)
    return np.mean(right, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="J-HMDB or HMDB51, with videos/ and annotations/")
    parser.add_argument("features", type=Path, help="a network's (steps, channels), as <video's stem>.npy")
    arguments = parser.parse_args()
    clips = read_split("hmdb51", arguments.root / "videos", arguments.root / "annotations", 1)[0].clips
    labels = np.array([clip.label for clip in clips])
    sources = np.unique([clip.group for clip in clips], return_inverse=True)[1]
    network = network_kernel(clips, arguments.features)
    print(f"The network alone: {100 * shares_right(network, labels, sources).mean():.1f}")
    first: dict[str, np.ndarray] = {}
    for name, settings in SETTINGS.items():
        print(f"{name}:")
        motion = motion_kernel(clips, *settings)
        for use, kernel in (("alone", motion), ("with the network", motion + network)):
            right = shares_right(kernel, labels, sources)
            gain = right - first.setdefault(use, right)
            error = np.linalg.norm(np.bincount(sources, gain - gain.mean())) / len(clips)
            print(f"  {use}: {100 * right.mean():.1f} ({100 * gain.mean():+.1f} ± {100 * error:.1f})")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
