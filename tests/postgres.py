"""Real servers on loopback: PostgreSQL with pgvector, and PgBouncer in front of it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

USER = "nobody" if os.geteuid() == 0 else None  # Both servers refuse to run as root.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="session")
def postgres_server():
    shared = subprocess.getoutput("pg_config --sharedir")
    if not (shutil.which("initdb") and os.path.exists(f"{shared}/extension/vector.control")):
        pytest.skip("needs PostgreSQL with pgvector on PATH")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            subprocess.run([*words, "-D", f"{folder}/data"], user=USER, cwd=folder, check=True)

        if USER:
            shutil.chown(folder, USER)
        run("initdb", "--username", "tester", "--auth", "trust", "--no-sync", "--encoding", "UTF8")
        run("pg_ctl", "start", "--wait", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        yield f"postgresql://tester@127.0.0.1:{port}"
        run("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture
def postgres_url(postgres_server):
    """The address of a new, empty database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def pooled_url(postgres_url):
    """The same database behind PgBouncer, whose one server session serves all clients, a transaction at a time."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs PgBouncer on PATH")
    server_port, _, name = postgres_url.rpartition(":")[2].partition("/")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={server_port} user=tester\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        settings.chmod(0o644)
        with subprocess.Popen([program, "--quiet", settings], user=USER, cwd=folder) as pool:
            try:
                wait_until_listening(port, pool)
                yield f"postgresql://tester@127.0.0.1:{port}/{name}"
            finally:
                pool.kill()


def wait_until_listening(port, server):
    while server.poll() is None:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    pytest.fail("The server did not start.")
