"""`ms2torch test`: what the pytest plugin does."""
