"""A Tensor's methods, by family."""
