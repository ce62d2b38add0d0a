"""Order-aware convolutional pooling for action recognition: an mmaction2 plugin."""
