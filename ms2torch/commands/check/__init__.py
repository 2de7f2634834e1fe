"""`check`: what a project needs, found without running or importing it."""
