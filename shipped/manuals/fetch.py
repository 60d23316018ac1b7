"""Download the manuals of packages.toml, each into a folder of its own: python -m shipped.manuals.fetch

It needs pip, and the apt-get, dpkg-deb and man of Debian 12. Nothing is installed.
"""

from __future__ import annotations

import email
import gzip
import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

PACKAGES: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("packages.toml").read_text("utf-8"))
FOLDER = Path.home() / ".cache" / "sbert_entail-manuals"


def names(split: str) -> list[str]:
    return [name for name, package in PACKAGES.items() if package["split"] == split]


def manual_folder(name: str) -> Path:
    """The folder with a manual's pages, which are downloaded if they are not there yet."""
    folder, package = FOLDER / name, PACKAGES[name]
    if not folder.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            read = _debian_pages if "debian" in package else _wheel_readme
            pages = Path(scratch, "pages")
            pages.mkdir()
            for page, content in read(package, Path(scratch)).items():
                (pages / page).write_bytes(content)
            pages.rename(folder)
    return folder


def _debian_pages(package: dict[str, Any], scratch: Path) -> dict[str, bytes]:
    subprocess.run(["apt-get", "download", "-qq", package["debian"]], cwd=scratch, check=True)
    subprocess.run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch / "files"], check=True)
    pages = {f"{name}.txt": _rendered(scratch / "files/usr/share/man", name) for name in package.get("man", ())}
    for pattern in package.get("pages", ()):
        for path in (scratch / "files/usr/share/doc").rglob(pattern):
            # Sphinx publishes the source of page.rst as page.rst.txt.
            name = path.name.removesuffix(".gz").replace(".rst.txt", ".rst").replace(".md.txt", ".md")
            pages[name] = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return pages


def _rendered(folder: Path, name: str) -> bytes:
    """A manual page as a terminal of 90 columns shows it."""
    source, terminal = folder / f"man{name[-1]}" / f"{name}.gz", {"MANWIDTH": "90", "LC_ALL": "C.UTF-8"}
    return subprocess.run(["man", "-l", source], env=os.environ | terminal, capture_output=True, check=True).stdout


def _wheel_readme(package: dict[str, Any], scratch: Path) -> dict[str, bytes]:
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", package["pypi"]]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=scratch, check=True)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        [path] = [path for path in wheel.namelist() if path.endswith(".dist-info/METADATA")]
        return {"README.md": email.message_from_string(wheel.read(path).decode()).get_payload().encode()}


if __name__ == "__main__":
    for manual in PACKAGES:
        print(manual_folder(manual))
