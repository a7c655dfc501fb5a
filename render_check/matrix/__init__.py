"""The matrix: backends x APIs x patterns, on the reference scenes. Workers observe; the parent judges."""
