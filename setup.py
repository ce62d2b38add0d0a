"""The package's contents; its metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, find_packages, setup

# The repository keeps the configs beside the package, as mmaction2 does. An install has them inside it.
CONFIGS = "ocp_mmaction.configs"
config_folders = [CONFIGS, *(f"{CONFIGS}.{name}" for name in find_namespace_packages("configs"))]

setup(
    packages=find_packages(include=["ocp_mmaction*"]) + config_folders,
    package_dir={CONFIGS: "configs"},
    package_data={folder: ["*.yml", "*.md"] for folder in config_folders},
)
