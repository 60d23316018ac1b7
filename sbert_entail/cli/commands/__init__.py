"""Each module here is a command, and defines a function of its own name with ``cli.parsing.command``."""
