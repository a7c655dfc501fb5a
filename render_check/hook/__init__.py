"""guard(), and its adapters for each ecosystem."""
