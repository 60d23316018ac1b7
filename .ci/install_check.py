"""Install the package with no extras in a new environment outside the checkout, and use it there.

python .ci/install_check.py wheel|git
"""

import json
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREDICT = """
import sys, sbert_entail
assert sbert_entail.__file__.startswith(sys.prefix)
print(*sbert_entail.EntailmentModel.pretrained().predict([("A dog runs in the park.", "An animal is outside.")]))
"""


def check(source: str, folder: Path) -> None:
    def run(program: str, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        print("$", program, *words, flush=True)
        command = [folder / "env" / "bin" / program, *map(str, words)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != status:
            sys.exit(f"{done.stdout[-2000:]}{done.stderr[-4000:]}\nIt ended with status {done.returncode}.")
        return done

    venv.create(folder / "env", with_pip=True)
    if source == "wheel":
        run("pip", "wheel", "--no-deps", ROOT)
        (package,) = folder.glob("*.whl")
        wanted = [path for path in ROOT.glob("sbert_entail/**/*.*") if "__pycache__" not in path.parts]
        left_out = {path.relative_to(ROOT).as_posix() for path in wanted} - set(zipfile.ZipFile(package).namelist())
        assert not left_out, left_out
    else:
        package = f"git+{ROOT.as_uri()}"
    run("pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)

    assert run("python", "-c", PREDICT).stdout.split() == ["entailment"]
    demo = json.loads(run("sbert-entail", "demo", "--json").stdout)
    assert demo["ready_made"] and demo["conflicts"] and demo["accuracy"] > 0.9, demo

    shutil.copy(ROOT / "examples" / "data" / "votes.csv", folder)
    shutil.copy(ROOT / "examples" / "data" / "dev.csv", folder)
    with zipfile.ZipFile(folder / "pairs.xlsx", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "")
    for needs, status, command in (
        ("openpyxl", 1, "predict pairs.xlsx"),
        ("openpyxl", 1, "sheets dev.csv --xlsx --output sheets"),
        ("statsmodels", 0, "agreement votes.csv --html report.html"),
        ("peft", 1, "train --train dev.csv --lora-rank 4 --output model"),
    ):
        said = run("sbert-entail", *command.split(), status=status).stderr
        assert f"pip install {needs}" in said and "Traceback" not in said, said
    print(f"The package works when installed from {source}.")


if __name__ == "__main__":
    if sys.argv[1:] not in (["wheel"], ["git"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], Path(scratch).resolve())
