import subprocess
import sys

KILLED_WHILE_DRAWING = """
import os, signal
from sbert_entail.core.progress import progress

with progress("Counting", 2, "sheep", True) as bar:
    if (child := os.fork()) == 0:
        bar.get_lock().acquire()
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(child, 0)
    bar.update(2)
"""


def test_a_child_that_is_killed_while_it_draws_does_not_hang_its_parent():
    done = subprocess.run([sys.executable, "-c", KILLED_WHILE_DRAWING], capture_output=True, text=True, timeout=60)
    assert "2/2" in done.stderr
