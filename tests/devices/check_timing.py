"""The timing script runs to its end."""

import sys
from functools import partial

from benchmarks import devices


def test_every_path_gets_a_row(gpu, small_cnn, monkeypatch, capsys):
    small = dict(STEPS=[(4, 6, 8)], CLASSES=2, CLIPS_A_CLASS=5, CLIP=(8, 6), RECORDING=30, SECONDS=0)
    for name, value in small.items():
        monkeypatch.setattr(devices, name, value)
    quick = ["train_cfg.max_epochs=1", "model.cls_head.learning=None"]
    monkeypatch.setattr(devices, "load_config", partial(devices.load_config, overrides=quick))
    words = ["--device", gpu, "--network", small_cnn["model"], "--weights", small_cnn["weights"]]
    monkeypatch.setattr(sys, "argv", ["devices.py", *words])
    devices.main()
    assert len([line for line in capsys.readouterr().out.splitlines() if line.endswith("x |")]) == 8
