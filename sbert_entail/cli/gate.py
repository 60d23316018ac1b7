"""``--fail``: the one rule by which a command passes or fails a check in CI."""

import click

from sbert_entail.cli.parsing import Decorator, Options, flag

# An error gives status 1, and a wrong flag 2.
FOUND, INCOMPLETE = 3, 4


def fail_option(condition: str) -> Decorator:
    return flag("--fail", f"Exit with status {FOUND} if {condition}, or {INCOMPLETE} if something was not checked.")


def apply_gate(options: Options, *, found: bool, complete: bool) -> None:
    """With ``--fail``, only a complete result in which nothing was found passes. Call it after printing."""
    if options.fail and (found or not complete):
        raise click.exceptions.Exit(FOUND if found else INCOMPLETE)
