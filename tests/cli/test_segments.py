"""The commands on a table of segments, with a second stream beside each recording."""

import json

import numpy as np
import pytest
from mmaction.apis import inference_recognizer, init_recognizer

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.errors import InputError


def test_a_second_stream_serves_training_testing_and_both_ways_of_predicting(ocp, tmp_path, monkeypatch):
    """Only the pose, which has twice the recordings' rate, shows the class."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pose").mkdir()
    rng, rows = np.random.default_rng(0), ["file,start,end,label"]
    for name in "abcdef":
        pose = rng.normal(0, 0.1, (160, 2))
        for start, channel in zip((1, 5, 9, 13), rng.permutation([0, 0, 1, 1]), strict=True):
            pose[10 * start : 10 * start + 20, channel] += 2
            rows.append(f"{name}.npy,{start},{start + 2},{['nod', 'wave'][channel]}")
        np.save(f"{name}.npy", rng.normal(size=(80, 3)))
        np.save(f"pose/{name}.npy", pose)
    (tmp_path / "list.csv").write_text("\n".join(rows))
    ocp("train", "list.csv", "--fps", 5, "--files", "pose=pose@10", "--out", "out")
    trained = json.loads((tmp_path / "out/metrics.json").read_text())
    tested = json.loads(ocp("test", "out/model.pth", "out/test.csv", "--files", "pose=pose", "--json").out)
    assert tested["frame_accuracy"] == trained["frame_accuracy"] > 0.9
    assert "--files pose=FOLDER" in ocp("test", "out/model.pth", "out/test.csv", fails=True).err

    ocp("predict", "out/model.pth", "a.npy", "b.npy", "--files", "pose=pose", "--csv", "found.csv")
    found = read_set("found.csv", fps=5)
    events = [(c.path.name, *map(round, c.span), found.classes[c.label]) for c in found.clips if c.labels]
    assert [",".join(map(str, event)) for event in events] == rows[1:9]

    model = init_recognizer("out/config.py", "out/model.pth", device="cpu")
    np.save("new.npy", rng.normal(size=(20, 3)))
    for label, level in enumerate([(2, 0), (0, 2)]):
        np.save("its_pose.npy", np.tile(level, (20, 1)))
        asked = dict(filename="new.npy", fps=10, files=dict(pose="its_pose.npy"))
        assert inference_recognizer(model, asked).pred_label.item() == label
    with pytest.raises(InputError, match="also reads each clip's 'pose' file"):
        inference_recognizer(model, "new.npy")
