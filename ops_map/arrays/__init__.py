"""Making, shaping, picking and placing elements."""
