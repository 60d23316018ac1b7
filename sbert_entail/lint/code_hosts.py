"""Findings in the forms that code hosts show beside a file's lines: GitHub's annotations, and SARIF."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sbert_entail import __version__
from sbert_entail.core.files import atomic_file
from sbert_entail.core.terminal import printable
from sbert_entail.lint.findings import Finding, Side, repository_path

_TOOL = "sbert-entail"
_VERBS = {"conflict": "contradicts", "duplicate": "repeats"}


def github_annotations(rule: str, findings: Sequence[Finding], gaps: Sequence[str], *, fails: bool) -> Iterator[str]:
    """Workflow commands, one a line. Both sides get one, since a pull request shows only the lines that it changes."""
    level = "error" if fails else "warning"
    for finding in findings:
        for side, other in ((finding.second, finding.first), (finding.first, finding.second)):
            file = re.sub("[%\r\n:,]", lambda mark: f"%{ord(mark[0]):02X}", repository_path(side.file))
            line = f",line={side.line}" if side.line else ""
            message = _escaped(_message(rule, side, other))
            yield f"::{level} file={file}{line},title=Possible {rule}::{message}"
    for gap in gaps:
        yield f"::{level} title=Not checked::{_escaped(gap)}"


def write_sarif(path: Path, rule: str, findings: Sequence[Finding], gaps: Sequence[str], *, fails: bool) -> None:
    """Write SARIF 2.1.0. ``rule`` is ``"conflict"`` or ``"duplicate"``."""
    level = "error" if fails else "warning"
    description = {"text": f"A statement {_VERBS[rule]} another."}
    run = {
        "tool": {
            "driver": {"name": _TOOL, "version": __version__, "rules": [{"id": rule, "shortDescription": description}]}
        },
        "invocations": [
            {
                "executionSuccessful": not gaps,
                "toolExecutionNotifications": [{"level": level, "message": _sarif_text(gap)} for gap in gaps],
            }
        ],
        "results": [_result(rule, level, finding) for finding in findings],
    }
    log = {"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [run]}
    with atomic_file(path) as stream:
        stream.write(json.dumps(log, indent=2) + "\n")


def is_our_sarif(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(300)
    return b"sarif-2.1.0" in start and f'"name": "{_TOOL}"'.encode() in start


def _result(rule: str, level: str, finding: Finding) -> dict[str, Any]:
    statements = sorted((side.text, side.context) for side in (finding.first, finding.second))
    return {
        "ruleId": rule,
        "level": level,
        "message": _sarif_text(_message(rule, finding.second, finding.first)),
        "locations": [_location(finding.second)],
        "relatedLocations": [{"id": 1, "message": _sarif_text(finding.first.text), **_location(finding.first)}],
        "partialFingerprints": {"statements/v1": hashlib.sha256(json.dumps(statements).encode()).hexdigest()},
        "properties": {"probability": finding.probability, "judge": finding.judge},
    }


def _location(side: Side) -> dict[str, Any]:
    path = Path(repository_path(side.file))
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"region": {"startLine": side.line}} if side.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def _message(rule: str, side: Side, other: Side) -> str:
    return f'"{side.text}" ({side.place}) {_VERBS[rule]} "{other.text}" ({other.place})'


def _escaped(text: str) -> str:
    """On one line, so that no text can start a command of its own."""
    return printable(text).replace("%", "%25")


def _sarif_text(text: str) -> dict[str, str]:
    """In SARIF, brackets would make a link and braces a placeholder."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)).replace("{", "{{").replace("}", "}}")}
