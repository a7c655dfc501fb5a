"""A proper wrapper for each ecosystem. Each is imported only for an env of its own kind."""
