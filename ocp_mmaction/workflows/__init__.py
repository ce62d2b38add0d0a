"""Whole jobs, as the `ocp` command and the scripts in tools/ run them."""
