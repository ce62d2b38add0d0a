"""Marks for the tests of what an older environment cannot do."""

import pytest
import torch

needs_export = pytest.mark.skipif(torch.__version__ < "2.7", reason="the head as one graph needs torch 2.7")
