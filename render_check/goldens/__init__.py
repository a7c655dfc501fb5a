"""Recorded pictures that are known to be right: of the shipped reference scenes, and of a user's own env."""
