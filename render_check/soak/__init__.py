"""`render-check soak`: rendering for a long time, and proving every frame."""
