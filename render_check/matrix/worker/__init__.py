"""What runs inside a case's own process. Nothing here imports MuJoCo or GL until it is called."""
