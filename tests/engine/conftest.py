import pytest

from ocp_mmaction.workflows.configs import CONFIGS, load_config


@pytest.fixture(scope="session")
def make_config(small_data, tmp_path_factory):
    """Makes the paper's config on the drawn videos, with overrides. All share one store."""
    store = tmp_path_factory.mktemp("store")

    def make(work_dir, **overrides):
        config = load_config(CONFIGS / "_base_/paper.py")
        config.merge_from_dict(dict(data=dict(small_data, store=str(store)), train_cfg=dict(max_epochs=4)))
        config.merge_from_dict(dict(work_dir=str(work_dir), log_level="ERROR", **overrides))
        return config

    return make
