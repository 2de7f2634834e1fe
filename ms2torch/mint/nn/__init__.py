"""`mindspore.mint.nn`."""
