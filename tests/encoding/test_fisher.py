import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from ocp_mmaction.encoding import FisherEncoder
from ocp_mmaction.errors import InputError


def clustered(count, seed=0):
    """Eight clusters of unequal size and spread, in 20 dimensions."""
    layout, rng = np.random.default_rng(7), np.random.default_rng(seed)
    centres, spreads = layout.normal(3, 1, (8, 20)), layout.uniform(0.4, 1.5, (8, 1))
    which = rng.choice(8, count, p=np.arange(1, 9) / 36)
    return centres[which] + spreads[which] * rng.normal(size=(count, 20))


@pytest.fixture(scope="module")
def fitted():
    return FisherEncoder(8).fit(clustered(6000))


@pytest.fixture
def unit_gaussian():
    arrays = dict(center=[1, 0], projection=[[1], [0]], weights=[1], means=[[0]], variances=[[4]])
    return FisherEncoder.from_arrays(arrays)


def test_one_gaussian_worked_by_hand(unit_gaussian):
    # z = -2 and 0.5, so sum(z) = -1.5 and sum(z^2 - 1) = 2.25.
    expected = np.array([-np.sqrt(1.5), np.sqrt(2.25 / np.sqrt(2))])
    vectors = unit_gaussian.transform([[[-3, 9], [2, 9]]])
    np.testing.assert_allclose(vectors, [expected / np.linalg.norm(expected)], rtol=1e-5)


def test_score_is_the_mean_log_density(unit_gaussian):
    assert unit_gaussian.score([[[-3, 9], [2, 9]]]) == pytest.approx(norm(0, 2).logpdf([-4, 1]).mean())


@given(count=st.integers(1, 1500), seed=st.integers(1, 1000))
def test_vectors_match_scikit_image(fitted, reference_vector, count, seed):
    descriptors = clustered(count, seed)
    assert fitted.transform(descriptors)[0] @ reference_vector(fitted, descriptors) > 0.9999


def test_a_far_outlier_matches_scikit_image(fitted, reference_vector):
    outlier = clustered(1) * 1000
    assert fitted.transform(outlier)[0] @ reference_vector(fitted, outlier) > 0.9999


def test_projection_is_scikit_learns_whitened_pca(fitted):
    descriptors = clustered(6000)
    expected = PCA(10, whiten=True).fit_transform(descriptors)
    np.testing.assert_allclose(fitted.project(descriptors), expected, atol=1e-3)


def test_held_out_likelihood_keeps_up_with_scikit_learn(fitted):
    train, held_out = clustered(6000), clustered(6000, seed=1)
    peer = GaussianMixture(8, covariance_type="diag", random_state=0).fit(fitted.project(train))
    assert fitted.score(held_out) > peer.score(fitted.project(held_out)) - 0.05


@pytest.mark.parametrize(("count", "components"), [(11, 1), (63, 1), (64, 2), (1000, 31)])
def test_components_are_capped_by_the_sample(count, components):
    assert FisherEncoder().fit(clustered(count)).transform([clustered(5)]).shape == (1, 2 * components * 10)


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_repeated_descriptors_give_a_usable_encoder(distinct):
    encoder = FisherEncoder().fit(np.tile(clustered(distinct), (400, 1)))
    vectors = encoder.transform([clustered(distinct), clustered(9, seed=1)])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-4)


def test_fitting_leaves_the_descriptors_alone():
    descriptors = clustered(100).astype(np.float32)
    FisherEncoder().fit(descriptors)
    np.testing.assert_array_equal(descriptors, clustered(100).astype(np.float32))


def test_it_classifies_inside_a_scikit_learn_pipeline():
    labels = np.arange(20) % 2
    sets = [clustered(100, seed) + label for seed, label in enumerate(labels)]
    assert cross_val_score(make_pipeline(FisherEncoder(4), LinearSVC()), sets, labels, cv=2).mean() == 1


def test_fit_transform_takes_a_generator():
    assert len(FisherEncoder(2).fit_transform(clustered(50, seed) for seed in range(3))) == 3


@pytest.mark.parametrize(
    ("descriptors", "message"),
    [
        (np.zeros((3, 19)), "19 values each, but 20"),
        (np.full((3, 20), np.nan), "NaN"),
        (np.full((3, 20), 1e30), "beyond"),
        (np.zeros(20), "2-D"),
        (np.full((3, 20), "a"), "numbers"),
    ],
)
def test_bad_descriptors_are_refused_by_their_set(fitted, descriptors, message):
    with pytest.raises(InputError, match=f"set 1.*{message}"):
        fitted.transform([clustered(3), descriptors])


def test_too_few_descriptors_are_refused():
    with pytest.raises(InputError, match="at least 11 descriptors, but got 10"):
        FisherEncoder().fit(clustered(10))


def test_an_unfitted_encoder_says_so():
    with pytest.raises(NotFittedError):
        FisherEncoder().transform(clustered(3))


def test_no_component_is_wasted_on_a_few_outliers():
    descriptors = np.random.default_rng(0).standard_t(5, (8000, 40))
    assert FisherEncoder(32).fit(descriptors).mixture_.weights.min() > 0.1 / 32
