"""Train with mmaction2's flags: python tools/train.py CONFIG [--help]."""

from ocp_mmaction.workflows.scripts import run_script

if __name__ == "__main__":
    run_script("train")
