"""Resizing, sampling and measuring images, and their boxes."""
