"""Install the package with no extras in a new environment outside the checkout, and use it there.

python .ci/install_check.py full|light wheel|git
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIGHT_LIMIT_MB = 400
PAIR = ("A dog runs in the park.", "An animal is outside.")
ON_TORCH = f"""
import sys, sbert_entail
assert sbert_entail.__file__.startswith(sys.prefix)
print(sbert_entail.EntailmentModel.pretrained().predict({PAIR}))
"""
WITHOUT_TORCH = """
import importlib.util, sys, sbert_entail
from sbert_entail import EntailmentIndex, FactStore, check_claims
assert sbert_entail.__file__.startswith(sys.prefix) and not importlib.util.find_spec("torch")
fact, rival = "The parcel weighs 2 kg.", "The parcel weighs 3,000 g."
index = EntailmentIndex()
index.add([fact])
index.save("index")
assert EntailmentIndex.load("index").contradicting(rival)[0].text == fact
store = FactStore("facts.db")
store.add([fact, "The office is in Leeds."])
assert [hit.text for hit in store.contradicting(rival)] == [fact]
assert store.namespace("u1").remember(fact).action == "added"
assert check_claims([rival], [fact]).claims[0].label == "contradicted"
"""

Run = Callable[..., subprocess.CompletedProcess[str]]


def run_in(folder: Path, program: str, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    print("$", program, *words, flush=True)
    command = [folder / "env" / "bin" / program, *map(str, words)]
    # The bases may come from the user's cache, but the ready-made models are built afresh.
    environment = os.environ | {"HF_ASSETS_CACHE": str(folder / "assets"), "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{done.stdout[-2000:]}{done.stderr[-4000:]}\nIt ended with status {done.returncode}.")
    return done


def package_to_install(run: Run, folder: Path, source: str, *, light: bool) -> Path | str:
    if source == "git":
        return f"git+{ROOT.as_uri()}" + "#subdirectory=light" * light
    run("pip", "wheel", "--no-deps", ROOT / "light" if light else ROOT)
    (wheel,) = folder.glob("*.whl")
    wanted = [path for path in ROOT.glob("sbert_entail/**/*.*") if "__pycache__" not in path.parts]
    left_out = {path.relative_to(ROOT).as_posix() for path in wanted} - set(zipfile.ZipFile(wheel).namelist())
    assert not left_out, left_out
    return wheel


def check_full(run: Run, folder: Path, package: Path | str) -> None:
    run("pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
    assert run("python", "-c", ON_TORCH).stdout.split() == ["entailment"]
    demo = json.loads(run("sbert-entail", "demo", "--json").stdout)
    assert demo["ready_made"] and demo["conflicts"] and demo["answer"]["claims"] and demo["accuracy"] > 0.9, demo

    with zipfile.ZipFile(folder / "pairs.xlsx", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "")
    for needs, status, command in (
        ("openpyxl", 1, "predict pairs.xlsx"),
        ("openpyxl", 1, "sheets dev.csv --xlsx --output sheets"),
        ("statsmodels", 0, "agreement votes.csv --html report.html"),
    ):
        said = run("sbert-entail", *command.split(), status=status).stderr
        assert f"pip install {needs}" in said and "Traceback" not in said, said


def check_light(run: Run, folder: Path, package: Path | str) -> None:
    run("pip", "install", package)
    files = [path for path in (folder / "env" / "lib").rglob("*") if path.is_file()]
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    print(f"The environment takes {megabytes:.0f} MB, with pip and compiled files.")
    assert megabytes <= LIGHT_LIMIT_MB

    run("sbert-entail", "--help")
    run("sbert-entail", "download")
    for flags in ([], ["--model", "ready-made"]):
        assert run("sbert-entail", "predict", *flags, *PAIR).stdout.startswith("entailment (")
    assert len(json.loads(run("sbert-entail", "predict", "dev.csv", "--json").stdout)) > 100
    assert run("sbert-entail", "search", "facts.txt", PAIR[0]).stdout
    assert run("sbert-entail", "conflicts", "facts.txt").stdout
    run("python", "-c", WITHOUT_TORCH)

    for command in ("train --train dev.csv --output model", "export --output exported", "predict --explain dev.csv"):
        said = run("sbert-entail", *command.split(), status=1).stderr
        assert "pip install ." in said and "Traceback" not in said, said
    assert "pip install ." in run("python", "-c", "from sbert_entail import EntailmentModel", status=1).stderr


def check(kind: str, source: str, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    shutil.copytree(ROOT / "examples" / "data", folder, dirs_exist_ok=True)
    run = functools.partial(run_in, folder)
    package = package_to_install(run, folder, source, light=kind == "light")
    (check_light if kind == "light" else check_full)(run, folder, package)
    print(f"The {kind} package works when installed from {source}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [("full" | "light") as kind, ("wheel" | "git") as source]:
            with tempfile.TemporaryDirectory() as scratch:
                check(kind, source, Path(scratch).resolve())
        case _:
            sys.exit(__doc__)
