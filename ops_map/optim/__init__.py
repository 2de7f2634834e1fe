"""Optimizers' rules and primitives."""
