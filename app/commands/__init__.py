"""One module per command, with its arguments. Each imports its work only when it runs, so `--help` is instant."""
