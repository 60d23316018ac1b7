"""Real processes: stopped, killed, and side by side."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from sbert_entail import EntailmentModel, Judge
from tests import parts

RANK = Path(__file__).with_name("watched_command.py")


@pytest.fixture
def words(encoder, pairs_file):
    return ["train", "--model", encoder, "--train", pairs_file, "--projection", 64, "--precision", "fp32", "--json"]


def start(*words, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.terminate()
    assert process.returncode == status, err[-4000:]
    return out, err


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_runs_that_are_stopped_or_killed_resume_to_the_same_weights(cli, words):
    """With batches of 24, Ctrl-C comes inside the second epoch. SIGTERM is tested on two machines below."""
    words += ["--dropout", "--batch-size", 24, "--max-steps", 8, "--save-steps", 3]
    _, err = finish(start(RANK, *words, "--output", "parts", SIGNAL_IN_STEP_4="SIGINT"), 130)
    assert "Stopped after step 4" in err
    assert "Traceback" not in err
    killed = start(RANK, *words, "--output", "parts", "--resume", KILL_WHILE_WRITING="checkpoint-6/optimizer.pt")
    finish(killed, -signal.SIGKILL)
    assert Path("parts/checkpoints/checkpoint-6/optimizer.pt").exists()
    resumed = cli(*words, "--output", "parts", "--resume")
    assert "Resuming from parts/checkpoints/checkpoint-4" in resumed.err
    assert resumed.json["steps"] == cli(*words, "--output", "whole").json["steps"] == 8
    parts.assert_same_weights(EntailmentModel("parts"), EntailmentModel("whole"), 1e-6)


def launch(config, *words, flags=(), **environment):
    """One machine's launcher, with an example config cut down to this CPU."""
    settings = yaml.safe_load((parts.ROOT / "examples" / "accelerate" / config).read_text())
    assert settings["distributed_type"] == "MULTI_GPU"
    return start(
        *("-m", "accelerate.commands.launch", "--config_file", parts.ROOT / "examples" / "accelerate" / config),
        *("--num_processes", 2, "--main_process_ip", "127.0.0.1", "--mixed_precision", "no", *flags, *words),
        ACCELERATE_USE_CPU="true",
        **environment,
    )


def ranks():
    seen = [json.loads(path.read_text()) for path in sorted(Path().glob("rank-*.json"))]
    assert [(rank["rank"], rank["world_size"]) for rank in seen] == [(0, 2), (1, 2)]
    assert seen[0]["head"] == seen[1]["head"]
    return seen


def launch_two(*words, **environment):
    return finish(launch("one-machine.yaml", *words, flags=("--main_process_port", free_port()), **environment))


def test_two_processes_share_the_teachers_pass_and_equal_one_at_twice_the_batch(cli, words, tiny_judge):
    parts.UNSEEN.select(range(37)).to_dataset().to_parquet("odd.parquet")
    parts.SEEN.select(range(64, 320)).to_dataset().to_parquet("more.parquet")
    words += ["--eval", "odd.parquet", "--eval-steps", 4, "--warmup", 0, "--schedule", "constant", "--max-steps", 4]
    words += ["--train", "more.parquet", "--teacher", tiny_judge, "--distil-weight", 0.5]
    halves = ("--batch-size", 4, "--gradient-accumulation", 2, "--output", "two")
    out, err = launch_two(RANK, *words, *halves, HF_ASSETS_CACHE=str(Path("cache").absolute()))
    first, second = ranks()
    # A process times out only while it waits for another, and they meet after every few of the teacher's answers.
    rounds = [[count for count in rank["judged_between_meetings"] if count] for rank in (first, second)]
    assert rounds == [[128, 32], [128, 32]]
    assert first["batches"] != second["batches"]
    assert first["head_rate"] == second["head_rate"] == pytest.approx(0.02)
    assert (first["saves"] > 0, second["saves"]) == (True, 0)
    for rank in (0, 1):
        assert (
            f"Rank {rank} of 2: peak rates are 0.0001 for the encoder, 0.003 for projection, 0.02 for entailment_head"
            in err
        )
    two, one = json.loads(out), cli(*words, "--batch-size", 16, "--output", "one").json
    assert (two["processes"], two["steps"], two["eval"]["pairs"]) == (2, one["steps"], 37)
    parts.assert_same_predictions(EntailmentModel("two"), EntailmentModel("one"))


def test_a_judge_on_two_processes_equals_one_with_two_batches_in_a_step(cli, tiny_judge):
    parts.dataset(61).to_parquet("odd.parquet")  # One batch is smaller than the others.
    words = ["train", "--recipe", "judge", "--model", tiny_judge, "--train", "odd.parquet", "--batch-size", 8, "--json"]
    words += ["--epochs", 2, "--replay", 0, "--learning-rate", 0.01, "--precision", "fp32", "--save-steps", 3]
    two = json.loads(launch_two("-m", "sbert_entail", *words, "--output", "two")[0])
    one = cli(*words, "--gradient-accumulation", 2, "--output", "one").json
    assert (two["processes"], two["steps"], one["steps"]) == (2, 8, 8)
    start, on_two, on_one = (Judge(folder).predict_proba(parts.PAIRS) for folder in (tiny_judge, "two", "one"))
    assert np.abs(on_two - on_one).max() < 1e-3 < 0.05 < np.abs(on_two - start).max()


def test_two_machines_stop_together_when_one_is_signalled_and_resume(cli, words):
    def run_on_both(*command, status, **of_the_second):
        flags = ("--main_process_port", free_port(), "--machine_rank")
        machines = [
            launch("two-machines.yaml", *command, "--batch-size", 4, "--output", "two", flags=(*flags, rank), **own)
            for rank, own in enumerate(({}, of_the_second))
        ]
        return [finish(machine, status) for machine in machines]

    run_on_both(RANK, *words, status=1, SIGNAL_IN_STEP_4="SIGTERM")
    assert [path.name for path in Path("two/checkpoints").glob("checkpoint-*")] == ["checkpoint-4"]
    (out, _), (other, _) = run_on_both("-m", "sbert_entail", *words, "--resume", status=0)
    assert (json.loads(out)["processes"], other) == (2, "")
    assert cli(*words, "--batch-size", 8, "--output", "one").json
    parts.assert_same_predictions(EntailmentModel("two"), EntailmentModel("one"))
