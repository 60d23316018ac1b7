"""From a path to its lines of text: unpacking, decoding, and the name of its format."""

from __future__ import annotations

import importlib
import io
import logging
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from sbert_entail.core.errors import DataError, first_line

logger = logging.getLogger(__name__)

MAX_ROW, MAX_BLANK_LINES = 1 << 24, 1 << 21
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")

_MEGABYTE = 1 << 20
_SAMPLE = 8 * _MEGABYTE
_WESTERN = "Windows-1252"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _WESTERN)
# How another alphabet, or a stretch of UTF-8, looks in Windows-1252.
_GARBLED = re.compile("[\xc0-\xff]{4}|\xc3[\xa0-\xbf]|\xe2\u20ac")
# The first bytes of each kind, and the package that unpacks it.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma", b"PK\3\4": "zipfile"}
_COMPRESSIONS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_COMPRESSIONS[b"\x28\xb5\x2f\xfd"] = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MAX_EXPANSION, _ALWAYS_UNPACKED = 100, 32 * _MEGABYTE
_FORMAT_OF_SUFFIX = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_FORMAT_OF_SUFFIX |= {".parquet": "parquet", ".md": "md", ".markdown": "md", ".mdx": "mdx", ".rst": "rst"}
_FORMAT_OF_SUFFIX |= {".html": "html", ".htm": "html", ".xhtml": "html", ".ipynb": "ipynb", ".docx": "docx"}
_HTML_START = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
# A first key or a first item. A line of prose may start with "[" too.
_JSON_START = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:|\s*\[\s*(\[\s*\d+\s*,|[\s\[]*"(\\.|[^"\\])*"\s*(,|\]\s*$))')


class File:
    """A file, compressed or not, that can be read several times in constant memory."""

    def __init__(self, path: Path, name: str | None = None, encoding: str | None = None) -> None:
        self.name, self._stored = name or str(path), path
        if encoding:
            try:
                io.TextIOWrapper(io.BytesIO(), encoding)
            except LookupError as error:
                raise DataError(f"Unknown encoding {encoding!r}. Give one such as utf-8 or cp1252.") from error
            self.encoding = encoding

    @cached_property
    def path(self) -> Path:
        """Where the content is: in the file itself, or in a temporary copy if it is compressed."""
        with self._stored.open("rb") as raw:
            # By its content, since browsers unpack a download and keep the ".gz".
            package = next((name for mark, name in _COMPRESSIONS.items() if raw.peek(9).startswith(mark)), None)
            if package is None:
                return self._stored
            with reading_with(self.name, "compressed", package):
                stream = self._zip_member(raw) if package == "zipfile" else importlib.import_module(package).open(raw)
                if stream is None:
                    return self._stored
                with stream, _temporary_file(self) as copy:
                    while block := stream.read(_MEGABYTE):
                        self.check_unpacked_size(copy.tell() + len(block))
                        copy.write(block)
        return Path(copy.name)

    def open_archive(self) -> IO[bytes]:
        """The bytes of an Office file, which is a zip file, if it unpacks within the limit."""
        stream = io.BytesIO(self.path.read_bytes())
        self.check_unpacked_size(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        return stream

    def check_unpacked_size(self, size: int) -> None:
        if size > max(_ALWAYS_UNPACKED, _MAX_EXPANSION * self._stored.stat().st_size):
            raise DataError(
                f"{self.name} unpacks to over {_ALWAYS_UNPACKED >> 20} MB and over {_MAX_EXPANSION} times its size, "
                "which is the limit. If you trust it, save its table without compression, as CSV."
            )

    @cached_property
    def format(self) -> str:
        """By the extension. The content decides only for ``.txt`` and the like, and for workbooks under any name."""
        with self.path.open("rb") as stream:
            start = stream.read(1 << 16)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise DataError(f"{self.name} is an old or encrypted Office file. Save it as .xlsx or .csv, unprotected.")
        if start.startswith(b"%PDF-"):
            return "pdf"
        name = Path(self.name.lower())
        named = _FORMAT_OF_SUFFIX.get((name.with_suffix("") if name.suffix in COMPRESSED_SUFFIXES else name).suffix)
        if named != "docx" and start.startswith((b"PK\3\4", b"PAR1\x15")):
            return "xlsx" if start.startswith(b"PK") else "parquet"
        if named:
            return named
        text = start.decode(self.encoding, "replace").lstrip("\ufeff")
        if _HTML_START.match(text):
            return "html"
        return "json" if _JSON_START.match(text) else "recast" if re.match(r"\s*provenance: ", text) else "text"

    @cached_property
    def encoding(self) -> str:
        """Judged on its first megabytes. Where a later line does not fit, ``lines`` names it."""
        import chardet

        with self.path.open("rb") as stream:
            found = chardet.detect(stream.read(_SAMPLE), max_bytes=_SAMPLE, include_encodings=_ENCODINGS)["encoding"]
        if found == _WESTERN:
            logger.warning("%s is not UTF-8, and was read as %s. To say otherwise, use --encoding.", self.name, found)
        return "utf-8" if found in (None, "ascii") else found

    def lines(self, limit: int = MAX_ROW) -> Iterator[str]:
        """The lines with their endings, which are LF, CR or CRLF and never another Unicode separator."""
        with self.path.open(encoding=self.encoding, errors="surrogateescape", newline="") as stream:
            number, blank = 1, 0
            try:
                while line := stream.readline(limit + 1):
                    if len(line) > limit:
                        raise DataError(f"{self.name}, line {number}: longer than {limit:,} characters. Split it.")
                    if (blank := blank + line.isspace()) > MAX_BLANK_LINES and blank > 0.9 * number:
                        raise DataError(f"{self.name} has over {MAX_BLANK_LINES:,} blank lines. Remove them.")
                    line.encode()  # It fails on a byte that could not be decoded.
                    if self.encoding == _WESTERN and _GARBLED.search(line):
                        raise UnicodeError
                    yield line.lstrip("\ufeff")
                    number += 1
            except UnicodeError as error:
                raise DataError(
                    f"{self.name}, line {number}: not {self.encoding.upper()} text. If it is no "
                    "binary file, save it as UTF-8, or name its encoding with encoding= or --encoding."
                ) from error

    def text(self, limit: int, remedy: str) -> str:
        """The whole text, if the file has at most ``limit`` bytes."""
        if self.path.stat().st_size > limit:
            raise DataError(f"{self.name} is one document of over {limit >> 20} MB, which is the limit. {remedy}")
        if "\0" in (text := "".join(self.lines(limit))):
            raise DataError(f"{self.name} is a binary file, not text. Save it as UTF-8 text.")
        return text

    def _zip_member(self, raw: IO[bytes]) -> IO[bytes] | None:
        archive = zipfile.ZipFile(raw)
        if "[Content_Types].xml" in archive.namelist():  # An Office file, which its own reader opens
            return None
        beside = re.compile(r"/$|(^|/)(__MACOSX/|\.[^/]|readme|licen[sc]e)", re.IGNORECASE)
        members = [member for member in archive.infolist() if not beside.search(member.filename)]
        if len(members) != 1 or members[0].flag_bits & 1:
            names = ", ".join(repr(member.filename) for member in members[:8])
            raise DataError(f"{self.name} is not one table with no password: it holds {names}. Unpack the one to read.")
        return archive.open(members[0])


def open_file(source: str | os.PathLike[str], encoding: str | None = None) -> File:
    """A file, a pipe, or ``-`` for standard input. The last two are copied, since they can be read only once."""
    path = Path(source).expanduser()
    if source != "-" and (path.is_dir() or not path.exists()):
        raise FileNotFoundError(f"{source} {'is a folder' if path.is_dir() else 'does not exist'}. Give a file.")
    file = File(path, "Standard input" if source == "-" else None, encoding)
    if source == "-" or not path.is_file():
        with ExitStack() as stack, _temporary_file(file) as copy:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb")), copy)
        file._stored = Path(copy.name)
    return file


@contextmanager
def reading_with(name: str, kind: str, package: str) -> Iterator[None]:
    """Turn the absence of the package that reads a kind of file, or its failure, into an error with a remedy."""
    try:
        yield
    except DataError:
        raise
    except ImportError as error:
        raise DataError(f"{name} is in {kind} format. To read it, run `pip install {package}`.") from error
    except Exception as error:  # A damaged file raises errors of zip, XML, Thrift and more.
        raise DataError(f"{name} is not a whole {kind} file ({first_line(error)}). Save it again.") from error


def _temporary_file(owner: File) -> IO[bytes]:
    copy = tempfile.NamedTemporaryFile(delete=False)  # noqa: SIM115  It is deleted with its owner.
    weakref.finalize(owner, os.unlink, copy.name)
    return copy
