"""The types of what a command reads and writes, and the rule between them: no output may be an input."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

# SQLite keeps a part of a store in files beside it.
_SIDE_FILES = ("-wal", "-shm", "-journal")


class Input(click.ParamType):
    """Something that the command reads. It stays a string, since it may be ``-``, an address or a Hub id too."""

    name = "path"


class Output(click.ParamType):
    """A file or a folder that the command writes.

    Args:
        is_earlier_output: whether a file is one that this flag wrote. Such a file may lie in a folder that is read.
    """

    name = "path"

    def __init__(self, is_earlier_output: Callable[[Path], bool] = lambda path: False) -> None:
        self.is_earlier_output = is_earlier_output

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        return Path(os.path.expanduser(value))


class OutputFile(Output):
    """A file that may take the place of an earlier output. Any other needs ``--overwrite``."""

    def check(self, path: Path, *, overwrite: bool) -> None:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
        if path.is_file() and path.stat().st_size and not (overwrite or self.is_earlier_output(path)):
            raise FileExistsError(f"{path} exists. Give another name, or add --overwrite.")


INPUT, OUTPUT = Input(), Output()


def check_outputs(outputs: Sequence[tuple[Output, Path]], inputs: Sequence[str], *, overwrite: bool) -> None:
    """Files are compared by identity, so that links and other spellings of a path make no difference."""
    sources = [Path(os.path.expanduser(name)) for name in inputs if os.path.exists(os.path.expanduser(name))]
    places = [Path(os.path.realpath(path)) for _, path in outputs]
    for (kind, path), place in zip(outputs, places, strict=True):
        if places.count(place) > 1:
            raise ValueError(f"{path} is named for two outputs. Give each a name of its own.")
        if _is_standard_input(place) or any(_would_change(kind, place, source, overwrite) for source in sources):
            raise ValueError(f"Writing {path} would replace something that this command reads. Give another name.")
        if isinstance(kind, OutputFile):
            kind.check(path, overwrite=overwrite)


def _would_change(kind: Output, output: Path, source: Path, overwrite: bool) -> bool:
    if source.is_file() and str(output) in [f"{source.resolve()}{suffix}" for suffix in _SIDE_FILES]:
        return True
    if output.is_dir():  # Overwriting a model removes the models inside it, such as its checkpoints.
        return output.samefile(source) or (overwrite and source.is_dir() and output in source.resolve().parents)
    if not output.is_file():
        return False
    if source.is_dir():
        return not kind.is_earlier_output(output) and any(map(output.samefile, _files_in(source)))
    return output.samefile(source)


def _files_in(folder: Path) -> Iterator[str]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
        seen.add(real)
        yield from filter(os.path.exists, (os.path.join(parent, name) for name in names))


def _is_standard_input(path: Path) -> bool:
    with contextlib.suppress(OSError, AttributeError):  # A program may have no standard input.
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return False
