"""Runs the example notebooks against a Hub on loopback. `make docs` runs this file, and saves their outputs."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.loopback_hub import TOKEN, files_in

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
NOTEBOOKS = sorted(EXAMPLES.glob("*.ipynb"))
REPOSITORY = "user/my-model"


def execute(path):
    """In a new kernel and a scratch folder. Standard error is left out: it has progress bars and local paths."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EXAMPLES / "data", Path(folder, "data"))
        environment = {"HF_TOKEN": TOKEN, "ENTAILMENT_REPOSITORY": REPOSITORY, "TMPDIR": folder, "IPYTHONDIR": folder}
        client = NotebookClient(notebook, timeout=600, startup_timeout=300, record_timing=False)
        client.execute(cwd=folder, env=os.environ | environment)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


if __name__ == "__main__":
    from conftest import HUB
    from sbert_entail import ready_made
    from tests import outside

    for about in (model.base for model in ready_made.BY_DEFAULT):
        HUB.publish(about["model"], files := files_in(outside.download(about["model"], about["revision"])))
        HUB.repos["models", about["model"]].commits[about["revision"]] = files
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        print(path.name, flush=True)
        nbformat.write(execute(path), path)
