"""The `pqike` command: one module for each subcommand.

A subcommand imports what it needs inside its function, so that `--help` stays quick.
"""
