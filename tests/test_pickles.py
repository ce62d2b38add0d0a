"""Every reader of PyTorch's files, on harmless files of the kinds that PyTorch's advisories concern."""

import argparse
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import timm
import torch
from huggingface_hub.errors import EntryNotFoundError
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mmengine.runner import CheckpointLoader

from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.datasets.feature_files import read_features
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks.interface import load_network
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.pickles import load_pickle, load_torch, require_only_weights

TENSOR = torch.ones(7, 11)


class Reduced:
    """Pickles as the given result of `__reduce__`."""

    def __init__(self, *parts):
        self.parts = parts

    def __reduce__(self):
        return self.parts


def saved(content, zipped=True):
    file = io.BytesIO()
    torch.save(content, file, _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def tar_archive():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("storages"))
    return file.getvalue()


def torchscript():
    """What PyTorch takes for a program: an archive with constants. It can no longer write a real one."""
    torch.save(TENSOR, file := io.BytesIO())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("archive/constants.pkl", pickle.dumps(()))
    assert torch.serialization._is_torchscript_zip(torch._C.PyTorchFileReader(io.BytesIO(file.getvalue())))
    return file.getvalue()


def changed_tensor(state=None, appended=(), items=()):
    return saved(Reduced(*TENSOR.__reduce_ex__(2), state, iter(appended), iter(items)))


def storage_of_another_size():
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(TENSOR))) as source, zipfile.ZipFile(file, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name) + (b"more" if name.endswith("data/0") else b""))
    return file.getvalue()


REFUSED = {
    "call": (lambda: saved(Reduced(print, ("ran",))), "names builtins.print"),
    "call, before 1.6": (lambda: saved(Reduced(print, ("ran",)), zipped=False), "names builtins.print"),
    "nested call": (
        lambda: saved(Reduced(torch.storage._load_from_bytes, (saved(Reduced(print, ("ran",))),))),
        "names builtins.print",
    ),
    "tar": (tar_archive, "tar archive"),
    "TorchScript": (torchscript, "TorchScript"),
    "one item": (lambda: changed_tensor(items=[(0, 1.0)]), "writes into .* Tensor"),
    "items": (lambda: changed_tensor(items=[(0, 1.0), (1, 1.0)]), "writes into .* Tensor"),
    "appended": (lambda: changed_tensor(appended=[1.0]), "writes into .* Tensor"),
    "state": (lambda: changed_tensor(state=(False, False, None)), "state of .* Tensor"),
    "size": (storage_of_another_size, "not of the size"),
}


def read_weights(path):
    return load_network(AppearanceSettings(model="test_resnet.r160_in1k", weights=str(path)))


@pytest.mark.parametrize("kind", REFUSED)
def test_every_reader_refuses_it_before_pytorch_s_own_loader_sees_it(kind, tmp_path, monkeypatch, capsys):
    make, reason = REFUSED[kind]
    (tmp_path / "a.pth").write_bytes(make())
    with pytest.raises(pickle.UnpicklingError, match=reason):
        require_only_weights(tmp_path / "a.pth")
    seen = []
    monkeypatch.setattr(torch, "load", lambda *args, **_: seen.append(args))
    for read in (
        read_checkpoint,
        lambda path: CheckpointLoader.load_checkpoint(str(path)),
        read_features,
        read_weights,
    ):
        with pytest.raises(InputError, match=r"a\.pth"):
            read(tmp_path / "a.pth")
    assert not seen and "ran" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "name", "config"),
    [
        ("hf-hub", "pytorch_model.bin", {}),
        ("hf-hub", "other.pth", {"hf_hub_filename": "other.pth"}),
        ("local-dir", "best.pth.tar", {}),
    ],
)
def test_the_file_that_timm_finds_for_itself_is_checked_too(source, name, config, tmp_path, monkeypatch):
    def download(repo_id, filename, **_):
        path = tmp_path / filename
        if not path.exists():
            raise EntryNotFoundError(path.name)
        return str(path)

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", download)
    (tmp_path / "config.json").write_text(json.dumps(dict(architecture="test_resnet", pretrained_cfg=config)))
    settings = AppearanceSettings(f"{source}:{tmp_path if source == 'local-dir' else 'someone/model'}")
    (tmp_path / name).write_bytes(tar_archive())
    with pytest.raises(InputError, match="it is a tar archive"):
        load_network(settings)
    torch.save(timm.create_model("test_resnet", num_classes=0).state_dict(), tmp_path / name)
    load_network(settings)


def test_an_array_is_not_built_on_raw_bytes():
    with pytest.raises(TypeError, match="not callable"):
        load_pickle(pickle.dumps(Reduced(np.ndarray, ((1,), "u1", b"a"))))


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)), st.integers(2, 5))
def test_arrays_load_as_pickle_loads_them(array, protocol):
    data = pickle.dumps({"a": [array, array]}, protocol)
    np.testing.assert_array_equal(load_pickle(data)["a"][1], pickle.loads(data)["a"][1], strict=True)


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_and_plain_values_load_as_they_were_saved(zipped, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    whole = torch.arange(12.0).reshape(3, 4)
    marked = [whole.clone(), torch.nn.Parameter(whole.clone())]
    for each in marked:
        each.note = "an attribute"
    tensors = [whole, whole.T[1:], whole.bfloat16(), whole > 3, torch.empty(0), *marked]
    plain = [{1, 2}, b"", b"\xff", "é", torch.Size([2]), torch.float16, torch.device("cpu"), np.float32(2)]
    loaded = load_torch(saved([tensors, plain], zipped))
    torch.testing.assert_close(loaded[0], tensors, rtol=0, atol=0)
    assert loaded[1] == plain


def test_a_checkpoint_of_timm_s_training_script_counts_as_weights(tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    torch.save({"state_dict": state, "args": argparse.Namespace(lr=0.1)}, tmp_path / "a.pth.tar")
    require_only_weights(tmp_path / "a.pth.tar")
