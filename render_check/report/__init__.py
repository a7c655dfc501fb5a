"""Views of the same data: terminal and JSON."""
