"""Arithmetic, element by element and along axes."""
