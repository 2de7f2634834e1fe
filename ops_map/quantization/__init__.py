"""Quantization, real and simulated."""
