"""What the compiled CPU kernels are made of: vector operations, and the decorator that compiles them."""
