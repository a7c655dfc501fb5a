"""Judging pixels. Knows nothing of GL, processes or envs."""
