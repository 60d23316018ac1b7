"""What every command adds to Click: ``--json``, flags with several values, and outputs that are never inputs."""

import contextlib
import re
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import click

from sbert_entail.cli.paths import INPUT, Output, check_outputs

# A command's flags and arguments, by their names.
Options: TypeAlias = SimpleNamespace
Decorator: TypeAlias = Callable[[Any], Any]

# A sentence or a number may start with a dash too.
_FLAG = re.compile(r"--?[^\W\d][\w-]*(=.*)?", re.DOTALL)


class Several(click.Option):
    """A flag that takes every value up to the next flag, as in ``--sources a b``. It may also be repeated."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        settings.update(multiple=True, metavar=f"{settings.get('metavar') or 'TEXT'}...")
        super().__init__(*args, **settings)


HELP_NAMES = {"help_option_names": ["-h", "--help"]}


class Command(click.Command):
    """Calls its function with ``(options, results)``: the flags, and the stream for what the command prints."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        settings["context_settings"] = HELP_NAMES
        super().__init__(*args, **settings)
        self.params.append(click.Option(["--json"], is_flag=True, help="Print the result as JSON."))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Write ``--sources a b`` as ``--sources a --sources b``, and put the arguments last, after ``--``."""
        with_values = {
            name: option
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        flags: list[str] = []
        arguments: list[str] = []
        words, open_flag = iter(args), None
        for word in words:
            if word == "--":
                arguments += words
            elif word in with_values:
                value = next(words, None)
                if value is None or _FLAG.fullmatch(value):  # `--html --fail` names no file.
                    raise click.BadOptionUsage(word, f"{word} needs a value.", ctx)
                flags += [word, value]
                open_flag = word if isinstance(with_values[word], Several) else None
            elif _FLAG.fullmatch(word):
                flags.append(word)
                open_flag = None
            elif open_flag:
                flags += [open_flag, word]
            else:
                arguments.append(word)
        return super().parse_args(ctx, [*flags, "--", *arguments])

    def invoke(self, ctx: click.Context) -> None:
        inputs: list[Any] = []
        outputs = []
        for parameter in self.get_params(ctx):
            if (value := ctx.params.get(str(parameter.name))) and parameter.type is INPUT:
                inputs += value if isinstance(value, tuple) else [value]
            elif value and isinstance(parameter.type, Output):
                outputs.append((parameter.type, value))
        check_outputs(outputs, inputs, overwrite=ctx.params.get("overwrite", False))
        assert self.callback is not None
        results = sys.stdout
        with contextlib.redirect_stdout(sys.stderr):  # Libraries print their progress.
            ctx.invoke(self.callback, Options(**ctx.params), results)


def command(function: Callable[..., None]) -> Command:
    return click.command(cls=Command)(function)


def flag(name: str, help: str) -> Decorator:
    """A flag with no value."""
    return click.option(name, is_flag=True, help=help)


def together(*decorators: Decorator) -> Decorator:
    """Several flags as one decorator."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate
