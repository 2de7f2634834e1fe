"""`mindspore.scipy`."""
