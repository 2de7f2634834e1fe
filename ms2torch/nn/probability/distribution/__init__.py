"""`mindspore.nn.probability.distribution`."""
