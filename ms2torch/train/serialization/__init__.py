"""`mindspore.train.serialization`: checkpoints and exported networks."""
