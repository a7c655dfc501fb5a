"""What frames are drawn on: backends, EGL devices and GPUs, and how to send a library to one of them."""
