import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from ocp_mmaction.encoding import SignatureReduction
from ocp_mmaction.errors import InputError


def spread_within_groups(signatures, groups):
    return sum(
        signatures[groups == group].var(axis=0).sum() * (groups == group).sum() for group in set(groups)
    )


def test_dimensions_with_one_signature_are_summed_over_the_root_of_their_number():
    # Class means: "a" is (1, 5, 1, 1, 5) and "b" is (4, 0, 4, 4, 0), though no single video looks so.
    vectors = [[9, 5, -7, 1, 0], [4, 0, 4, 4, 0], [-7, 5, 9, 1, 10]]
    reduction = SignatureReduction(2).fit(vectors, ["a", "b", "a"])
    np.testing.assert_allclose(
        np.sort(reduction.transform([[1, 10, 2, 3, 20]])), [[6 / 3**0.5, 30 / 2**0.5]], 1e-6
    )


@given(
    classes=st.integers(1, 5), width=st.integers(1, 200), count=st.integers(1, 250), levels=st.integers(1, 9)
)
def test_the_projection_is_orthonormal_even_when_signatures_repeat(classes, width, count, levels):
    means = np.random.default_rng(0).integers(levels, size=(classes, width))
    reduction = SignatureReduction(count).fit(means)
    projection = reduction.transform(np.eye(width))
    assert reduction.n_components_ == min(count, width)
    np.testing.assert_allclose(projection.T @ projection, np.eye(min(count, width)), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 21, 101])
def test_groups_are_about_as_tight_as_scikit_learns(classes):
    means = np.random.default_rng(0).normal(size=(classes, 6000))
    ours = SignatureReduction(320).fit(means).groups_
    peer = KMeans(320, init="random", n_init=1, random_state=0).fit(means.T)
    assert spread_within_groups(means.T, ours) < 1.05 * peer.inertia_


def test_labelled_half_precision_vectors_equal_their_class_means():
    vectors = np.random.default_rng(0).integers(-2000, 2000, (32, 300)).astype(np.float16)
    labels = np.arange(32) % 4 * 10
    means = [vectors[labels == label].mean(axis=0, dtype=np.float64) for label in (0, 10, 20, 30)]
    reduction = SignatureReduction(20).fit(vectors, labels)
    np.testing.assert_array_equal(reduction.groups_, SignatureReduction(20).fit(means).groups_)
    projection = reduction.transform(np.eye(300)).astype(np.float64)
    np.testing.assert_allclose(reduction.transform(vectors), vectors @ projection, atol=0.01)


def test_random_groups_are_even_and_follow_the_seed():
    groups = SignatureReduction.random_groups(103, 10).groups_
    assert sorted(np.bincount(groups)) == [10] * 7 + [11] * 3
    assert np.array_equal(groups, SignatureReduction.random_groups(103, 10).groups_)
    assert not np.array_equal(groups, SignatureReduction.random_groups(103, 10, random_state=1).groups_)
    assert SignatureReduction.random_groups(5, 10).n_components_ == 5


def test_stored_arrays_give_back_the_same_reduction():
    vectors = np.random.default_rng(0).normal(size=(3, 100))
    reduction = SignatureReduction(9).fit(vectors)
    loaded = SignatureReduction.from_arrays(reduction.to_arrays())
    np.testing.assert_array_equal(loaded.transform(vectors), reduction.transform(vectors))
    assert loaded.transform(vectors[:0]).shape == (0, 9)


@pytest.mark.parametrize("groups", [[0, 2], [-1, 0], [0, 0.5], [[0]], []])
def test_damaged_groups_are_refused(groups):
    with pytest.raises(InputError, match="groups"):
        SignatureReduction.from_arrays({"groups": np.array(groups)})


@pytest.mark.parametrize(
    ("vectors", "labels", "message"),
    [
        (np.ones((3, 5)), [0, 1], "one label for each"),
        (np.ones((0, 5)), None, "at least one vector"),
        (np.ones(5), None, "2-D"),
        ([[1, np.nan]], None, "NaN"),
    ],
)
def test_bad_training_vectors_are_refused(vectors, labels, message):
    with pytest.raises(InputError, match=message):
        SignatureReduction().fit(vectors, labels)


@pytest.mark.parametrize(
    ("vectors", "message"), [([[1, 2]], "2 values each, but 3"), ([[1, 2, np.inf]], "NaN")]
)
def test_bad_vectors_are_not_reduced(vectors, message):
    with pytest.raises(InputError, match=message):
        SignatureReduction.random_groups(3, 2).transform(vectors)
