"""`parity`: whether the pictures of an evaluation are like those that the policy was trained on."""
