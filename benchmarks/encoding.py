"""Fisher vectors against scikit-image, and fitting against scikit-learn, in CPU time on one thread.

    python benchmarks/encoding.py FOLDER [--full]

FOLDER holds videos, which are tracked first, or trajectory files. Videos are taken in a seeded order:
first those that are held out, for encoding and for the likelihood, then those that are fitted on.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from ocp_mmaction.encoding import SignatureReduction, TrajectoryEncoder
from ocp_mmaction.encoding.descriptors import DESCRIPTORS, FRAME_DESCRIPTORS
from ocp_mmaction.trajectories import Trajectories, extract_trajectories, read_trajectories

Result = TypeVar("Result")

TRAJECTORY_SUFFIXES = {".bin", ".npz", ".txt", ".gz"}
VIDEO_SUFFIXES = {".avi", ".mp4", ".mkv", ".mov", ".webm"}


def timed(work: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def fastest(work: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    """The best of three runs: in a virtual machine, memory is slow the first time it is touched."""
    earlier = [timed(work, *arguments)[0] for _ in range(2)]
    last, result = timed(work, *arguments)
    return min(*earlier, last), result


def track(path: Path) -> Trajectories:
    return Trajectories.concatenate(extract_trajectories(path))


def load_videos(folder: Path) -> Iterator[Trajectories]:
    paths = sorted(folder.rglob("*"))
    files = [path for path in paths if path.suffix.lower() in TRAJECTORY_SUFFIXES]
    clips = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES]
    paths, load = (clips, track) if len(clips) > len(files) else (files, read_trajectories)
    for index in np.random.default_rng(0).permutation(len(paths)):
        if len(video := load(paths[index])):
            yield video


def draw(videos: Iterator[Trajectories], count: int, most_each: int) -> Trajectories:
    """`count` rows, or as many as there are, with at most `most_each` from a video."""
    rng, parts = np.random.default_rng(0), []
    for video in videos:
        parts.append(rng.permutation(video.rows)[:most_each])
        if sum(map(len, parts)) >= count:
            break
    if not parts:
        raise SystemExit("The folder has too few videos with trajectories. Name a larger one.")
    return Trajectories(np.concatenate(parts)[:count])


class PeerEncoder:
    """scikit-image's `fisher_vector` with our fitted parameters, in the float32 that trajectories come in."""

    def __init__(self, encoder: TrajectoryEncoder) -> None:
        self.encoders, self.mixtures = encoder.encoders_, {}
        for name, fitted in self.encoders.items():
            ours = fitted.mixture_
            peer = self.mixtures[name] = GaussianMixture(len(ours.weights), covariance_type="diag")
            peer.weights_, peer.means_, peer.covariances_ = ours.weights, ours.means, ours.variances
            peer.precisions_cholesky_ = ours.variances**-0.5

    def encode(self, name: str, points: np.ndarray) -> np.ndarray:
        if len(points) == 0:
            return np.zeros(self.encoders[name].width)
        mixture = self.mixtures[name]
        vector = fisher_vector(points, mixture, improved=True)[mixture.n_components :]
        vector[len(vector) // 2 :] *= -1
        return vector / np.linalg.norm(vector)

    def transform(self, video: Trajectories) -> np.ndarray:
        return np.hstack([self.encode(n, self.encoders[n].project(getattr(video, n))) for n in DESCRIPTORS])

    def transform_frames(self, video: Trajectories, num_frames: int) -> np.ndarray:
        points = {name: self.encoders[name].project(getattr(video, name)) for name in FRAME_DESCRIPTORS}
        ends, rows = video.frame, []
        for frame in range(num_frames):
            through = (frame <= ends) & (ends <= frame + video.settings.length)
            rows.append(np.hstack([self.encode(name, points[name][through]) for name in FRAME_DESCRIPTORS]))
        return np.array(rows)


def lowest_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Over rows; two zero rows agree fully, and one zero row not at all."""
    ours, theirs = np.atleast_2d(ours.astype(np.float64), theirs.astype(np.float64))
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    both_zero = ~ours.any(axis=1) & ~theirs.any(axis=1)
    return float(np.where(both_zero, 1, (ours * theirs).sum(axis=1) / np.maximum(lengths, 1e-30)).min())


def compare_encoding(encoder: TrajectoryEncoder, videos: list[Trajectories]) -> None:
    peer = PeerEncoder(encoder)
    jobs = [(video, int(video.frame.max()) + 1) for video in videos]
    print(f"Encoding {len(jobs)} videos: {sum(n for _, n in jobs):,} frames, {sum(map(len, videos)):,} rows")
    for title, method, inputs in (
        ("per frame, step 1", "transform_frames", jobs),
        ("global", "transform", [(video,) for video in videos]),
    ):
        ours = theirs = 0.0
        cosine = 1.0
        for arguments in inputs:
            our_seconds, our_vectors = fastest(getattr(encoder, method), *arguments)
            their_seconds, their_vectors = fastest(getattr(peer, method), *arguments)
            ours, theirs = ours + our_seconds, theirs + their_seconds
            cosine = min(cosine, lowest_cosine(our_vectors, their_vectors))
        print(
            f"  {title}: {ours:.3f} s, scikit-image {theirs:.3f} s, {theirs / ours:.1f}x, "
            f"lowest cosine {cosine:.6f}"
        )


def fit_peer(descriptors: np.ndarray, components: int) -> tuple[PCA, GaussianMixture]:
    pca = PCA(descriptors.shape[1] // 2, whiten=True, random_state=0).fit(descriptors)
    return pca, GaussianMixture(components, covariance_type="diag", random_state=0).fit(
        pca.transform(descriptors)
    )


def compare_fitting(sample: Trajectories, held_out: Trajectories) -> TrajectoryEncoder:
    ours, encoder = timed(TrajectoryEncoder().fit, [sample])
    components = len(encoder.encoders_["hof"].mixture_.weights)
    print(f"Fitting {components} Gaussians on {len(sample):,} rows; held-out log-likelihood:")
    theirs = 0.0
    for name in DESCRIPTORS:
        # In float32, scikit-learn's fit can stop on a variance that rounds below zero.
        descriptors, unseen = (getattr(rows, name).astype(np.float64) for rows in (sample, held_out))
        seconds, (pca, mixture) = timed(fit_peer, descriptors, components)
        theirs += seconds
        print(
            f"  {name}: {encoder.encoders_[name].score(unseen):.3f}, "
            f"scikit-learn {mixture.score(pca.transform(unseen)):.3f} after {mixture.n_iter_} iterations",
            flush=True,
        )
    print(f"  all five: {ours:.2f} s, scikit-learn {theirs:.2f} s, {theirs / ours:.1f}x")
    return encoder


def time_reduction(width: int) -> None:
    print(f"Reducing {width:,} values, with random signatures")
    for classes in (2, 21, 101):
        means = np.random.default_rng(0).normal(size=(classes, width)).astype(np.float32)
        seconds, reduction = timed(SignatureReduction().fit, means)
        print(f"  fit to {reduction.n_components_:,} groups, {classes} classes: {seconds:.2f} s")
    print(f"  transform: {1000 * timed(reduction.transform, means)[0] / len(means):.3f} ms a row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--videos", type=int, default=10, help="videos to hold out and encode")
    parser.add_argument("--samples", type=int, default=16_000, help="trajectories to fit on")
    parser.add_argument(
        "--full", action="store_const", dest="samples", const=256_000, help="fit on 256,000: many minutes"
    )
    options = parser.parse_args()
    videos = load_videos(options.folder)
    held_out = [video for _, video in zip(range(options.videos), videos, strict=False)]
    sample = draw(videos, options.samples, most_each=2000)
    with threadpool_limits(1):
        SignatureReduction.random_groups(2).transform(np.ones((1, 2)))  # compile before timing
        TrajectoryEncoder(2, max_samples=100).fit_transform([sample])
        encoder = compare_fitting(sample, Trajectories.concatenate(held_out))
        compare_encoding(encoder, held_out)
        time_reduction(encoder.frame_width)


if __name__ == "__main__":
    main()
