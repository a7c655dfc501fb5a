"""What runs inside a measuring process. It observes, and the parent judges."""
