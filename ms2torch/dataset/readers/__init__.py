"""The readers of published datasets, each in the layout that it is downloaded in."""
