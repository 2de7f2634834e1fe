"""`ms2torch port`: MindSpore source rewritten as PyTorch source."""
