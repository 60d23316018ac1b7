"""The example, against a real server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from tests import parts


@pytest.fixture
def address():
    shared = subprocess.getoutput("pg_config --sharedir")
    if not (shutil.which("initdb") and os.path.exists(f"{shared}/extension/vector.control")):
        pytest.skip("needs PostgreSQL with pgvector on PATH")
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            subprocess.run([*words, "-D", f"{folder}/data"], user=user, cwd=folder, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username", "tester", "--auth", "trust", "--no-sync", "--encoding", "UTF8")
        run("pg_ctl", "start", "--wait", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://tester@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode", "immediate")


def test_the_example_finds_the_conflict(address, ready):
    facts = parts.ROOT / "sbert_entail" / "data" / "facts.txt"
    done = parts.python(
        parts.ROOT / "examples" / "pgvector_search.py", address, facts, "Dogs are allowed in the building."
    )
    assert done.stdout.splitlines()[0].endswith("Dogs are not allowed in the building.")
