"""Reading recorded datasets. Nothing here writes to one, or unpickles anything."""
