"""Running the graphs of MindIR files, and making them from networks."""
