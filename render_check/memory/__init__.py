"""Leaks and capacity: measuring memory over time, and judging the series."""
