import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.digests import digest_file, digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.store import is_intact, write_entry

ARRAY = np.arange(12, dtype=np.float16).reshape(3, 4)


def test_an_entry_is_a_memory_mappable_npy_file(tmp_path):
    write_entry(tmp_path / "a.npy", ARRAY)
    assert is_intact(tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy", mmap_mode="r"), ARRAY)


@given(position=st.integers(0, 155), cut=st.booleans())
def test_any_flipped_byte_or_cut_is_noticed(tmp_path_factory, position, cut):
    path = tmp_path_factory.mktemp("store") / "a.npy"
    write_entry(path, ARRAY)
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content[:position] if cut else content)
    assert not is_intact(path)


def test_digests_ignore_spelling_but_not_values():
    assert digest_values({"a": 30, "b": (1, 2)}) == digest_values({"b": [1, 2], "a": 30.0})
    assert digest_values({"a": 30}) != digest_values({"a": 25})


def test_a_file_s_digest_is_the_start_of_its_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert digest_file(tmp_path / "a") == "ba7816bf8f01cfea414140de5dae2223"
    with pytest.raises(InputError, match=r"gone\.avi.*Restore"):
        digest_file(tmp_path / "gone.avi")
