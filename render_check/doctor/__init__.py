"""Why rendering does not start, or is not on the GPU. The parent needs neither numpy nor MuJoCo."""
