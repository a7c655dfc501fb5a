"""Between the render and the observation: tracing each observed image to the frame that was read back for it."""
