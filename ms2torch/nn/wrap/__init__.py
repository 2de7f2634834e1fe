"""`mindspore.nn.wrap`: Cells that wrap a network for training."""
