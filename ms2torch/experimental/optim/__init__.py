"""`mindspore.experimental.optim`."""
