"""What an env is. `guard`, `--env` and `memory` all ask the table in `families`, and know no library themselves."""
