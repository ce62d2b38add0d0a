"""What the head adds to the paper's layer: a bank of dilated filters, and small networks that learn."""
