"""What users give as data: annotation lists, feature files, their sources, and splits."""
