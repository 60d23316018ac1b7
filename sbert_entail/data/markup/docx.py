"""Word files, turned into HTML by mammoth, which takes tracked changes as accepted."""

from __future__ import annotations

import io
import re
import zipfile
from typing import IO

import mammoth

from sbert_entail.data.blocks import Block
from sbert_entail.data.markup.html import html_blocks

_STYLES = "p.Title => h1:fresh\np.ListBullet => ul > li:fresh\np.ListNumber => ol > li:fresh"


def docx_blocks(stream: IO[bytes]) -> list[Block]:
    """Each block has the number of its paragraph. A table's row counts as one, and an empty paragraph as none."""
    page = mammoth.convert_to_html(_with_hidden_text_struck(stream), style_map=_STYLES, convert_image=lambda _image: [])
    blocks = html_blocks(page.value)
    for number, block in enumerate((block for block in blocks if block.plain), start=1):
        block.numbers = [(0, number)]
    return blocks


def _with_hidden_text_struck(stream: IO[bytes]) -> IO[bytes]:
    """Mammoth would show hidden and doubly struck text as any other."""
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in (name for name in source.namelist() if "/media/" not in name):
            target.writestr(name, re.sub(rb"(</?w:)(?:vanish|dstrike)\b", rb"\1strike", source.read(name)))
    return copy
