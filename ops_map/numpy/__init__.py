"""`mindspore.numpy`, where it is not simply another family's operation."""
