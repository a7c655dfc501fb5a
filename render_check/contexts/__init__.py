"""The live GL monitor, and repair. Standard library only: it is loaded into users' programs before they start."""
