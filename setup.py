"""The package's contents; its metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(packages=find_packages(include=["ocp_mmaction*"]))
