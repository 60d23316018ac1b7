"""The command line. It parses and prints; the slow imports wait until a command runs."""
