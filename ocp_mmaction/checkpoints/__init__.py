"""The checkpoint's format: the file, what it says about its data, and the upgrade of earlier versions."""

import mmaction  # noqa: F401 - registers the plugin, before any module of this folder is half imported
