"""Porting a MindIR file: its graph is written as MindSpore source, and that is ported."""
