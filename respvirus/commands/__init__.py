"""The subcommands of `respvirus`. Each has `add_arguments` and `run`, and imports little until it runs."""
