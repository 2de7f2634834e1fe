"""Which MindSpore release a project was written for, from its source alone."""
