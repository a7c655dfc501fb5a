"""The renderers that can be checked. Each is a row of `table.py`, and a file that keeps to `contract.py`."""
