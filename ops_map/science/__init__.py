"""The primitives of SPONGE, DeePMD and MindQuantum."""
