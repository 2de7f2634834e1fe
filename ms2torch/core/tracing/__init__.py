"""Idioms that would end a graph, and what a trace does in their place."""
