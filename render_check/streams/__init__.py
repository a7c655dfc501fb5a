"""Judging pictures that have no reference: one description of a stream, one set of rules, and one policy."""
