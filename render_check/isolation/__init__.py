"""The one place that starts, times and ends child processes."""
