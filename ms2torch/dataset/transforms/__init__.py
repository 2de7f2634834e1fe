"""`mindspore.dataset.transforms`."""
