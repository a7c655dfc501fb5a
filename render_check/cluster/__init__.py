"""Many GPUs, one report: running the check on each node, and merging what comes back."""
