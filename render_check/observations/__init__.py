"""Watching an env: the rendering in each call, and the way from each render to the image that is observed."""
