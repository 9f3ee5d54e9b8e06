"""The `mmm` command: arguments, printing and exit codes."""
