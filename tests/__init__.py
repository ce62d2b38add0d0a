"""A package, or the `tests` that opendatalab installs would hide this folder from child processes."""
