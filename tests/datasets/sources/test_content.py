import numpy as np
import pytest

EDITS = {
    "noisy": lambda values, rng: values + rng.normal(0, 0.2, values.shape),
    "trimmed": lambda values, rng: values[6:-4],
    "trimmed and noisy": lambda values, rng: (values + rng.normal(0, 0.05, values.shape))[3:],
    "thinned": lambda values, rng: values[::2],
    "scaled": lambda values, rng: 3 * values,
    "rounded": lambda values, rng: values.astype(np.float16),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ramp(rng, label, noise=0.05):
    values = rng.normal(1, noise, (12, 6))
    values[:, 0] += (2 * label - 1) * np.linspace(-1, 1, 12)
    return values


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("width", [8, 200])
def test_edited_copies_are_tied_under_unrelated_names(tied, rng, edit, width):
    rows = [(n % 3, rng.normal(size=(24, width)) + rng.normal(size=width)) for n in range(45)]
    rows += [(label, EDITS[edit](values, rng)) for label, values in rows[:10]]
    assert tied(rows) == [(n, 45 + n) for n in range(10)]


def test_ten_copies_of_each_recording_are_found_among_thousands(tied, rng):
    originals = rng.normal(size=(200, 12, 32))
    rows = [(n // 10 % 4, originals[n // 10] + rng.normal(0, 0.1, (12, 32))) for n in range(2000)]
    assert tied(rows) == [tuple(range(n, n + 10)) for n in range(0, 2000, 10)]


@pytest.mark.parametrize("size", [2, 3, 5, 30, 600])
@pytest.mark.parametrize("noise", [0.001, 0.05])
def test_tight_classes_stay_apart_and_a_copy_among_them_is_still_found(tied, rng, size, noise):
    rows = [(n % 2, ramp(rng, n % 2, noise)) for n in range(2 * size)]
    assert tied(rows) == []
    assert tied([*rows, (0, rows[0][1] + rng.normal(0, noise / 50, (12, 6)))]) == [(0, 2 * size)]


def test_wrong_labels_do_not_collapse_tight_classes(tied, rng):
    assert tied([(1 - n % 2 if n < 6 else n % 2, ramp(rng, n % 2)) for n in range(40)]) == []
    assert tied([(int(rng.integers(2)), ramp(rng, n % 2)) for n in range(20)]) == []


def test_the_recordings_of_fixed_cameras_stay_apart(tied, rng):
    scenes, names = rng.normal(size=(5, 6)), [f"cam{n % 5}_{n // 5:04d}" for n in range(60)]
    assert tied([(n % 2, ramp(rng, n % 2) + scenes[n % 5]) for n in range(60)], names) == []
    assert tied([(n % 2, rng.normal(scenes[n % 5], 0.1, (12, 6))) for n in range(60)], names) == []


def test_takes_that_stray_smoothly_from_one_movement_are_no_copies(tied, rng):
    def smooth():
        return np.sin(np.linspace(0, 4, 50)[:, None] * rng.uniform(1, 3, 20) + rng.uniform(0, 6, 20))

    movements = [smooth() for _ in range(12)]
    rows = [(n % 2, movements[n % 12] + 0.15 * smooth() + rng.normal(0, 0.02, (50, 20))) for n in range(36)]
    assert tied(rows) == []


def test_still_empty_and_single_steps_are_no_copies(tied):
    assert tied([(n % 2, np.full((1 + n, 3), n // 4)) for n in range(12)]) == []


@pytest.mark.parametrize(
    "form", ["rec{i}_{k}", "rec{i}_take{k}", "{who}_{k}", "rec{i}{letter}", "day{i}/{k}", "cam{k}_{i:04d}"]
)
def test_content_decides_whether_numbered_siblings_are_one_recording(tied, rng, form):
    places = [(i, k) for i in range(12) for k in range(3)]
    names = [form.format(i=i, k=k, letter="abc"[k], who="abcdefghijkl"[i] + "ob") for i, k in places]
    scenes = rng.normal(size=(12, 32))
    alike = [(i % 2, rng.normal(scenes[i], 0.5, (12, 32))) for i, _ in places]
    assert tied(alike, names) == [(n, n + 1, n + 2) for n in range(0, 36, 3)]
    assert tied([(i % 2, rng.normal(scenes[i % 2], 0.5, (12, 32))) for i, _ in places], names) == []


def test_siblings_may_differ_in_class(tied, rng):
    scenes = rng.normal(size=(12, 32))
    rows = [(n % 3, rng.normal(scenes[n // 3], 0.5, (12, 32))) for n in range(36)]
    assert tied(rows, [f"rec{n // 3}_{n % 3}" for n in range(36)]) == [
        (n, n + 1, n + 2) for n in range(0, 36, 3)
    ]


def test_a_few_places_are_not_taken_for_recordings(tied, rng):
    scenes, names = rng.normal(size=(3, 32)), [f"{['hall', 'yard', 'lab'][n % 3]}_{n}" for n in range(48)]
    assert tied([(n % 2, rng.normal(scenes[n % 3], 0.5, (12, 32))) for n in range(48)], names) == []


def people_in_all_classes(name_of):
    """Eight people do each of three unlike actions four times."""
    rng = np.random.default_rng(0)
    people, actions = (rng.normal(size=(count, 32)) for count in (8, 3))
    takes = list(np.ndindex(3, 8, 4))
    rows = [
        (label, 2 * actions[label] + people[who] + rng.normal(size=(10, 32)) / 2) for label, who, _ in takes
    ]
    return rows, [name_of(*take) for take in takes], [who for _, who, _ in takes]


def test_any_field_of_the_names_is_a_source_if_the_content_agrees_across_classes(tied):
    rows, names, who = people_in_all_classes("{:03d}_{:03d}_{:03d}".format)
    assert tied(rows, names) == sorted(tuple(np.flatnonzero(np.equal(who, n)).tolist()) for n in range(8))


def test_clips_of_tiny_classes_are_not_tied_by_a_shared_number(tied):
    rng = np.random.default_rng(0)
    labels = [n // 2 if n < 40 else n for n in range(120)]
    rows = [(label, rng.normal(size=(10, 32))) for label in labels]
    assert tied(rows, [f"{n % 10}_{n}" for n in range(120)]) == []
