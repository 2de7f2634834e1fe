"""Ascend's fused kernels for language models: attention, caches, experts and their products."""
