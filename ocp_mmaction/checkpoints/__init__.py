"""The checkpoint's format: the file, what it says about its data, and the upgrade of earlier versions."""
