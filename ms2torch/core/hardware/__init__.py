"""Devices, and where a Tensor and a kernel go on them."""
