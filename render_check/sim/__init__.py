"""The simulator's side of a picture: its state, its cameras, and what rays from them hit. No GL is used here.

MuJoCo is imported only inside functions, so a parent process can use the types and the judges.
"""
