"""All that adapts a stock recognizer and its pipelines to a head that reads order."""

import mmaction  # noqa: F401 - registers the plugin, before any module of this folder is half imported
