"""Test with mmaction2's flags: python tools/test.py CONFIG CHECKPOINT [--help]."""

from ocp_mmaction.workflows.scripts import run_script

if __name__ == "__main__":
    run_script("test")
