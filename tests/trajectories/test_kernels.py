"""Each vectorised kernel against OpenCV, SciPy or the plain formula, at sizes that fill no whole vector."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from ocp_mmaction.trajectories import TrackSettings, Trajectories, track
from ocp_mmaction.trajectories.camera import fit_homography, warp
from ocp_mmaction.trajectories.corners import CornerFinder
from ocp_mmaction.trajectories.median import median_filter
from ocp_mmaction.trajectories.motion import FrameMotion, MotionMeter
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned

NO_BOXES = np.empty((0, 4))


def measure(images, settings):
    pyramid = Pyramid(images[0].shape[1], images[0].shape[0], settings)
    meter = MotionMeter(pyramid, settings.stabilize)
    frames = [FrameMotion(pyramid, settings.stabilize) for _ in images]
    for index, image in enumerate(images):
        meter.measure_frame(image, frames[index])
        if index:
            meter.measure_pair(frames[index - 1], frames[index], NO_BOXES)
    return pyramid, frames


def levels_of(pyramid, stack):
    planes = stack.reshape(pyramid.rows, -1, pyramid.pitch).transpose(1, 0, 2)
    return [planes[:, top : top + height, :width] for top, width, height in pyramid.levels]


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def test_a_320x240_frame_has_the_published_six_levels():
    sizes = Pyramid(320, 240, TrackSettings()).levels[:, 1:].tolist()
    assert sizes == [[320, 240], [226, 170], [160, 120], [113, 85], [80, 60], [57, 42]]


@given(st.integers(4, 90), st.integers(4, 90))
def test_grey_levels_and_corner_strength_match_opencv(height, width):
    image = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    pyramid, [frame] = measure([image], TrackSettings(patch=4))
    expected = grey(image)
    found = zip(levels_of(pyramid, frame.grey), levels_of(pyramid, frame.strength), frame.limits, strict=True)
    for [level], [strength], limit in found:
        expected = cv2.resize(expected, level.shape[::-1])
        np.testing.assert_array_equal(level, expected)
        eigenvalues = cv2.cornerMinEigenVal(expected, 3, ksize=3) * (12 * 255) ** 2
        np.testing.assert_allclose(strength, eigenvalues, rtol=1e-3, atol=1)
        assert limit == pytest.approx(eigenvalues.max() / 1000, rel=1e-3, abs=1e-3)


@given(st.integers(4, 40), st.integers(4, 70))
def test_median_matches_scipy(height, width):
    values = np.random.default_rng(width).normal(size=(height, 2, width)).astype(np.float32)
    source, target = aligned(2 * height, 112), aligned(2 * height, 112)
    source[:, :width] = values.reshape(-1, width)
    median_filter(source, width, height, target, aligned(6, 5 * 112))
    expected = ndimage.median_filter(values, (5, 1, 5), mode="nearest")
    np.testing.assert_array_equal(target[:, :width], expected.reshape(-1, width))


def plain_expansion(image):
    """Weighted least squares over each 15x15 window: b_x, b_y, a_xx, a_yy, a_xy."""
    y, x = np.mgrid[-7:8, -7:8].reshape(2, -1)
    root = np.exp(-(x**2 + y**2) / (4 * 1.5**2))
    filters = np.linalg.pinv(np.stack([x**0, x, y, x * x, y * y, x * y], 1) * root[:, None]) * root
    return np.stack([ndimage.correlate(image, taps.reshape(15, 15), mode="nearest") for taps in filters[1:]])


def plain_iteration(first, second, flow):
    height, width = flow.shape[1:]
    to_x, to_y = (flow + np.mgrid[:height, :width][::-1]).astype(np.float32)  # decides ties on the edge
    inside = (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)
    moved = np.stack([ndimage.map_coordinates(field, [to_y, to_x], order=1) for field in second])
    xx, yy, xy = (first[2:] + np.where(inside, moved[2:], first[2:])) / 2
    a = np.array([[xx, xy / 2], [xy / 2, yy]])
    r = (first[:2] - moved[:2] * inside) / 2 + np.einsum("ijyx,jyx->iyx", a, flow)
    rim = [0.14, 0.14, 0.4472, 0.4472, 0.4472]
    weight = np.outer(*([*rim, *[1] * (size - 10), *rim[::-1]] for size in (height, width))) ** 2
    g, h = (
        ndimage.gaussian_filter(field * weight, 1.5, radius=5, mode="nearest", axes=(-2, -1))
        for field in (np.einsum("ijyx,jkyx->ikyx", a, a), np.einsum("ijyx,jyx->iyx", a, r))
    )
    adjugate = np.array([[g[1, 1], -g[0, 1]], [-g[0, 1], g[0, 0]]])
    return np.einsum("ijyx,jyx->iyx", adjugate, h) / (g[0, 0] * g[1, 1] - g[0, 1] ** 2 + 0.001)


def test_flow_on_every_level_matches_farnebacks_formulas(texture):
    first = texture(117, 139)
    second = cv2.warpAffine(first, cv2.getRotationMatrix2D((40, 70), 2, 1.02), (139, 117), borderMode=1)
    pyramid, frames = measure([first, second], TrackSettings(patch=16, stabilize=False))
    flow = np.zeros((2, 1, 1))
    for level, found in reversed(list(enumerate(levels_of(pyramid, frames[1].flow)))):
        size, taps, sigma = found.shape[:0:-1], (3, 3, 3, 5, 7, 13)[level], (2 ** (level / 2) - 1) / 2
        blurred = (
            cv2.GaussianBlur(grey(image).astype(float), (taps, taps), sigma) for image in (first, second)
        )
        expansions = [plain_expansion(cv2.resize(image, size)) for image in blurred]
        flow = np.stack([cv2.resize(plane, size) for plane in flow]) * 2**0.5
        flow = plain_iteration(*expansions, plain_iteration(*expansions, flow))
        flow = ndimage.median_filter(flow, (1, 5, 5), mode="nearest")
        np.testing.assert_allclose(found, flow, atol=0.005)


@pytest.mark.parametrize("boxes", [NO_BOXES, np.array([[20.5, -9, 70.5, 60], [150, 100, 1e12, 400]])])
def test_corners_are_opencvs_good_features(texture, boxes):
    image = texture(250, 301)
    mask = np.ones((250, 301), np.uint8)
    if len(boxes):
        mask[:61, 21:71] = mask[100:, 150:] = 0
    pyramid, [frame] = measure([image], TrackSettings())
    found = CornerFinder(301, 250).find(frame.strength, frame.limits[0], boxes, aligned(1, pyramid.pitch))
    expected = cv2.goodFeaturesToTrack(grey(image), 1000, 0.001, 3, mask=mask).reshape(-1, 2)
    assert len(found) == len(expected) == 1000
    assert len(set(map(tuple, found)) & set(map(tuple, expected))) >= 998


CAMERA = np.array([[1.01, 0.02, -3], [-0.015, 0.99, 2], [2e-5, -4e-5, 1]])


def camera_flow(width, height):
    points = np.mgrid[:height, :width][::-1].transpose(1, 2, 0).astype(np.float32)
    return np.ascontiguousarray((cv2.perspectiveTransform(points, CAMERA) - points).transpose(0, 2, 1))


def test_the_homography_is_found_among_outliers():
    random = np.random.default_rng(0)
    flow = camera_flow(320, 240)
    flow[:, :, :140] += random.uniform(5, 30, (240, 2, 140))
    found = fit_homography(random.integers(0, (320, 240), (500, 2)), flow.reshape(480, 320))
    np.testing.assert_allclose(found, CAMERA, rtol=1e-3)


@pytest.mark.parametrize("corners", [np.mgrid[:5, :10].reshape(2, -1).T * 9, np.arange(99)[:, None] * [1, 1]])
def test_too_few_corners_or_corners_on_a_line_mean_a_still_camera(corners):
    found = fit_homography(np.ascontiguousarray(corners), camera_flow(100, 100).reshape(200, 100))
    np.testing.assert_array_equal(found, np.eye(3))


def test_warping_reads_the_current_frame_and_leaves_the_previous_one_at_the_rim(texture):
    pyramid, (previous, current) = measure([texture(60, 75), texture(60, 75, seed=1)], TrackSettings())
    warped = aligned(60, pyramid.pitch)
    warp(previous.grey, current.grey, CAMERA.astype(np.float32), 75, 60, warped)
    x, y = camera_flow(75, 60).transpose(1, 0, 2) + np.mgrid[:60, :75][::-1]
    moved = ndimage.map_coordinates(current.grey[:60, :75], np.rint(np.array([y, x]) * 32) / 32, order=1)
    expected = np.where(
        (x > 5) & (x < 69) & (y > 5) & (y < 54), np.floor(moved + 0.5), previous.grey[:60, :75]
    )
    assert np.mean(warped[:, :75] == expected) > 0.995


def gradient(image):
    padded = np.pad(image, 1, "reflect")
    return padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]


def plain_histogram(field, point, settings, still_bin):
    patch, cells = settings.patch, settings.spatial_cells
    corner = np.clip(np.rint(point).astype(int) - patch // 2, 0, np.array(field[0].shape[::-1]) - patch)
    side, sums = patch // cells, np.zeros((cells, cells, 9))
    for column, row in np.ndindex(cells, cells):
        left, top = corner + side * np.array([column, row])
        x, y = (part[top : top + side, left : left + side].ravel().astype(float) for part in field)
        angle, size = np.arctan2(y, x) / (np.pi / 4) % 8, np.hypot(x, y)
        if still_bin:
            sums[column, row, 8], size = np.sum(size <= 0.4), size * (size > 0.4)
        for step, share in ((0, 1 - angle % 1), (1, angle % 1)):
            np.add.at(sums[column, row], (angle.astype(int) + step) % 8, size * share)
    values = sums[..., : 8 + still_bin].ravel() + 0.05
    return np.sqrt(values / values.sum())


@pytest.mark.parametrize(
    "settings", [TrackSettings(), TrackSettings(length=11, patch=19, spatial_cells=3, temporal_cells=2)]
)
def test_descriptors_match_histograms_counted_pixel_by_pixel(scene, settings):
    images = scene(frames=18)
    pyramid, frames = measure(images, settings)
    found = Trajectories.concatenate(track(images, settings), settings)
    assert len(set(found.scale)) > 2
    for index in range(0, len(found), len(found) // 15):
        level, scale = round(2 * np.log2(found.scale[index])), found.scale[index]
        steps, histograms = [], []
        for step, point in enumerate(found.points[index, :-1] / scale):
            frame = found.frame[index] - settings.length + step
            flow = levels_of(pyramid, frames[frame + 1].steady_flow)[level]
            fields = gradient(levels_of(pyramid, frames[frame].grey)[level][0]), flow, *map(gradient, flow)
            histograms.append([plain_histogram(field, point, settings, field is flow) for field in fields])
            steps.append(flow[:, round(point[1]), round(point[0])])
        shape = np.ravel(steps) / np.linalg.norm(steps, axis=1).sum()
        np.testing.assert_allclose(found.trajectory[index], shape, atol=1e-5)
        run = settings.length // settings.temporal_cells
        for name, values in zip(("hog", "hof", "mbhx", "mbhy"), zip(*histograms, strict=True), strict=True):
            means = [np.mean(values[run * t : run * (t + 1)], axis=0) for t in range(settings.temporal_cells)]
            np.testing.assert_allclose(getattr(found, name)[index], np.ravel(means), atol=0.002)
