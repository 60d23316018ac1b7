"""Every test, and every process that a test starts, sees only a Hub on loopback and an empty cache."""

import gc
import json
import os
import tempfile
from collections import Counter

import pytest
from hypothesis import settings

from tests.loopback_hub import Hub
from tests.outside import OF_THE_HUB

# For the one download from outside, the ready-made model's base encoder. Parallel workers inherit it.
os.environ.setdefault(
    "ENVIRONMENT_BEFORE_TESTS", json.dumps({k: v for k, v in os.environ.items() if k.startswith(OF_THE_HUB)})
)
HUB = Hub()
HOME = tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(OF_THE_HUB)]:
    del os.environ[name]
os.environ.update(
    HF_ENDPOINT=HUB.url,
    HF_HOME=HOME.name,
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    OMP_NUM_THREADS="1",
    TOKENIZERS_PARALLELISM="false",
)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time of day, and parallel workers must collect the same ids."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    """Each trainer collects garbage several times. With all that is imported by now left out, that is far quicker."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """Say in one line what was skipped, and why."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ").splitlines()[0] for report in skipped)
    if reasons:
        terminalreporter.write_line("Skipped: " + "; ".join(f"{count} ({why})" for why, count in reasons.most_common()))


@pytest.fixture
def hub():
    HUB.requests.clear()
    yield HUB
    HUB.repos.clear()
    HUB.drop = HUB.fail = None


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
