"""`render-check scan`. Workers sum each episode up, and the parent judges the summaries against each other."""
