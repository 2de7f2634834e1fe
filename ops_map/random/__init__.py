"""Draws and distributions."""
