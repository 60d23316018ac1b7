"""Makes docs/commands.md from the commands' help: ``python -m tests.cli.reference > docs/commands.md``."""

from __future__ import annotations

from collections.abc import Iterator

import click

from sbert_entail.cli.gate import FOUND, INCOMPLETE
from sbert_entail.cli.main import program

_START = f"""\
# Commands

<!-- Made by: python -m tests.cli.reference > docs/commands.md -->

`sbert-entail COMMAND --help` prints each section of this page, and `python -m sbert_entail` is the same program.

- Results go to standard output, and progress, warnings and errors to standard error.
- A flag shown with `...` takes every value up to the next flag, as in `--sources a.md b.md`.
- No output may be one of the command's inputs, even with `--overwrite`.
- In a terminal or a pipe, the control characters of a text are shown as escapes. A file gets the text unchanged.
- Set `SBERT_ENTAIL_TRACEBACK=1` to see where an error came from.

| Exit status | Meaning |
|--:|---|
| 0 | The command worked. With `--fail`, everything was checked and nothing was found. |
| 1 | An error, such as a file that cannot be read, or `--fail` with nothing to check. |
| 2 | A wrong flag or argument. |
| {FOUND} | `--fail`, and something was found. |
| {INCOMPLETE} | `--fail`, and nothing was found, but something was not checked, such as a skipped file. |
"""


def reference() -> str:
    root = click.Context(program, info_name=program.name, terminal_width=110, **program.context_settings)
    return "\n".join([_START, f"```text\n{root.get_help()}\n```\n", *_sections(program, root, "##")])


def _sections(group: click.Group, parent: click.Context, level: str) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command is not None
        context = click.Context(command, parent, info_name=name)
        yield f"{level} {context.command_path.partition(' ')[2]}\n\n```text\n{context.get_help()}\n```\n"
        if isinstance(command, click.Group):
            yield from _sections(command, context, f"{level}#")


if __name__ == "__main__":
    print(reference(), end="")
