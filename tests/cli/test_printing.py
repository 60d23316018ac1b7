import io
import os
import re

from sbert_entail.cli.printing import print_table, write_rows
from sbert_entail.core.terminal import coloured, uses_colour

LONG = " ".join(["word"] * 60)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_table_is_aligned_and_its_text_stays_text():
    print_table([["n", "text", "p"], [7, "[red]水[/] :cat:", 0.5], [120, "\x1b[2J", "-"]], stream := io.StringIO())
    assert stream.getvalue().splitlines() == [
        "  n  text                p",
        "  7  [red]水[/] :cat:  0.5",
        "120  \\x1b[2J             -",
    ]


def test_long_cells_wrap_only_on_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    for stream in (pipe := io.StringIO(), terminal := Terminal()):
        print_table([["line", "text"], [1, LONG]], stream)
    assert pipe.getvalue() == f"line  text\n   1  {LONG}\n"
    shown = re.sub(r"\x1b\[\d*m", "", terminal.getvalue())
    assert (shown.count("word"), max(map(len, shown.splitlines()))) == (60, 40)


def test_cells_suit_where_they_go():
    def written(stream):
        write_rows([{"a": "=1+1", "b": "-2.5"}, {"a": "\x1b[2J", "b": "@x\ny"}], ["a", "b"], "csv", stream)
        stream.flush()

    with open("out.csv", "w+", newline="") as file:
        written(file)
        file.seek(0)
        assert file.read() == "a,b\n'=1+1,-2.5\n\x1b[2J,\"'@x\ny\"\n"
    reading, writing = os.pipe()
    with open(reading) as end, open(writing, "w") as pipe:
        written(pipe)
        pipe.close()
        assert end.read() == "a,b\n'=1+1,-2.5\n\\x1b[2J,\"'@x\ny\"\n"
    written(terminal := Terminal())
    assert terminal.getvalue() == "a,b\n=1+1,-2.5\n\\x1b[2J,@x\\ny\n"


def test_colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    assert (uses_colour(Terminal()), uses_colour(io.StringIO())) == (True, False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not uses_colour(Terminal())
    assert coloured("[a]", "bold blue") == "\x1b[1;34m[a]\x1b[0m"
