import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

LONGEST = ("test_commands.py", "test_believable.py", "test_simulated.py", "test_experiments.py")


def pytest_collection_modifyitems(items):
    """A long file that started last would leave the other cores idle."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Exported networks go to a folder of the test run's, also from the commands that tests start."""
    os.environ["TORCH_HOME"] = str(tmp_path_factory.mktemp("torch"))


@pytest.fixture(scope="session")
def real_data():
    """The folder holding `data/{ucf101-mini,jhmdb-mini,official-splits}` and `idt/reference`."""
    folder = Path(os.environ.get("OCP_TEST_DATA", ""))
    if not (folder / "data" / "jhmdb-mini").is_dir():
        pytest.skip("OCP_TEST_DATA does not name a folder of real data")
    return folder.resolve()


@pytest.fixture(scope="session")
def small_cnn(tmp_path_factory):
    """The `data.appearance` block of a tiny network with seeded random weights, which needs no model hub."""
    import timm
    import torch

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("cnn") / "weights.pth"
    torch.save(timm.create_model("test_resnet.r160_in1k", zero_init_last=False).state_dict(), path)
    return dict(model="test_resnet.r160_in1k", weights=str(path), size=64)


@pytest.fixture(scope="session")
def drawn_videos(tmp_path_factory):
    """`train` and `test` folders of two classes of small drawn videos: four clips a class, and one."""
    import numpy as np

    from ocp_mmaction.video import write_video
    from ocp_mmaction.workflows.demo_videos import draw_frames

    root, rng = tmp_path_factory.mktemp("videos"), np.random.default_rng(0)
    for side, count in (("train", 4), ("test", 1)):
        for order in (("slide", "spin"), ("spin", "slide")):
            for number in range(count):
                frames = list(draw_frames(order, rng))[12:-12]
                write_video(root / side / "-".join(order) / f"{side}{number}.mp4", frames, fps=25)
    return root


@pytest.fixture(scope="session")
def small_data(small_cnn, drawn_videos):
    """A `data` block, less its store, that prepares `drawn_videos` in a few seconds."""
    return dict(
        train=str(drawn_videos / "train"),
        test=str(drawn_videos / "test"),
        appearance=small_cnn,
        motion=dict(gaussians=4, samples=2000, channels=32),
    )
