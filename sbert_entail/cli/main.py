"""The entry point: chooses a command, and turns the errors that a user can mend into one line."""

import contextlib
import importlib
import io
import logging
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence

import click

from sbert_entail import __version__
from sbert_entail.cli import commands
from sbert_entail.cli.parsing import HELP_NAMES
from sbert_entail.core.light import explained_imports
from sbert_entail.core.terminal import printable

logger = logging.getLogger("sbert_entail")


class _Commands(click.Group):
    """The modules of ``cli.commands``, each imported when it is first needed."""

    def list_commands(self, ctx: click.Context | None) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context | None, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)


@click.group("sbert-entail", cls=_Commands, context_settings=HELP_NAMES)
@click.version_option(__version__, message="%(version)s")
def program() -> None:
    """Sentence embeddings from which entailment and contradiction can be read."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        with explained_imports("This command, as it was given,"), _messages():
            status = _run(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except BrokenPipeError:  # As in `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as stop:
        print(f"\n{stop} Repeat the command with --resume to go on." if stop.args else "\nStopped.", file=sys.stderr)
        return 130
    except (ValueError, OSError, ImportError) as error:
        if os.getenv("SBERT_ENTAIL_TRACEBACK"):
            raise
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 1
    return status


def _run(words: list[str]) -> int:
    """Click's own ``main`` would give status 1 for Ctrl-C and for a closed pipe."""
    try:
        # Without color, Click would drop an argument's escape codes from its message, where they should be shown.
        with program.make_context(program.name, words, color=True) as context:
            program.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        print("\n".join(map(printable, shown.getvalue().split("\n"))), end="", file=sys.stderr)
        return error.exit_code
    return 0


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


@contextlib.contextmanager
def _messages() -> Iterator[None]:
    """Show the package's log and all warnings on standard error, a line each."""
    handler, level = logging.StreamHandler(sys.stderr), logger.level
    handler.setFormatter(_Formatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("Warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
