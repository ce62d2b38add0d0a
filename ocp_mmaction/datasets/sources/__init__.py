"""Finding the clips that come from one person or recording, and so belong on one side of a split."""
