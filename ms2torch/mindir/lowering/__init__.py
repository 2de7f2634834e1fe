"""Writing the operations of a `torch.export` program as MindSpore's primitives."""
