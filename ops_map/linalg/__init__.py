"""Products, norms and factors of vectors and matrices."""
