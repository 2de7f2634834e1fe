"""Sources, and the steps of a pipeline. `plans.py` says how one runs."""
