"""Real processes: stopped, killed, and side by side."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sbert_entail import EntailmentModel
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


# With batches of 8 the stop is inside the first epoch. With 24 it is inside the second.
@pytest.mark.parametrize(("batch", "number"), [(8, "SIGTERM"), (24, "SIGINT")])
def test_four_steps_a_signal_and_four_more_in_another_process_equal_eight(cli, words, batch, number):
    words += ["--dropout", "--batch-size", batch, "--max-steps", 8]
    _, err = finish(start(RANK, *words, "--output", "parts", SIGNAL_IN_STEP_4=number), 130)
    assert "Stopped after step 4" in err
    assert "Traceback" not in err
    assert cli(*words, "--output", "parts", "--resume").json["steps"] == 8
    assert cli(*words, "--output", "whole").json["steps"] == 8
    parts.assert_same_weights(EntailmentModel("parts"), EntailmentModel("whole"), 1e-6)


def test_a_kill_in_the_middle_of_a_save(cli, words):
    words += ["--batch-size", 8, "--save-steps", 2]
    finish(start(RANK, *words, "--output", "parts", KILL_WHILE_WRITING="checkpoint-6/optimizer.pt"), -signal.SIGKILL)
    assert Path("parts/checkpoints/checkpoint-6/optimizer.pt").exists()
    assert "Resuming from parts/checkpoints/checkpoint-4" in cli(*words, "--output", "parts", "--resume").err
    assert cli(*words, "--output", "whole").json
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


def test_two_processes_equal_one_at_twice_the_batch(cli, words):
    parts.UNSEEN.select(range(37)).to_dataset().to_parquet("odd.parquet")
    words += ["--eval", "odd.parquet", "--eval-steps", 4, "--warmup", 0, "--schedule", "constant"]
    port = ("--main_process_port", free_port())
    out, err = finish(
        launch(
            "one-machine.yaml",
            RANK,
            *words,
            "--batch-size",
            4,
            "--gradient-accumulation",
            2,
            "--output",
            "two",
            flags=port,
        )
    )
    first, second = ranks()
    assert first["batches"] != second["batches"]
    assert first["head_rate"] == second["head_rate"] == 0.02
    assert (first["saves"] > 0, second["saves"]) == (True, 0)
    for rank in (0, 1):
        assert (
            f"Rank {rank} of 2: peak rates are 0.0001 for the encoder, 0.003 for projection, 0.02 for entailment_head"
            in err
        )
    two, one = json.loads(out), cli(*words, "--batch-size", 16, "--output", "one").json
    assert (two["processes"], two["steps"], two["eval"]["pairs"]) == (2, one["steps"], 37)
    parts.assert_same_predictions(EntailmentModel("two"), EntailmentModel("one"))


def test_two_machines_stop_together_when_one_is_signalled_and_resume(cli, words):
    def both(*more, status, **environment):
        port = ("--main_process_port", free_port(), "--machine_rank")
        machines = [
            launch(
                "two-machines.yaml",
                *more,
                *words,
                "--batch-size",
                4,
                "--output",
                "two",
                *last,
                flags=(*port, rank),
                **(environment if rank else {}),
            )
            for rank in (0, 1)
        ]
        return [finish(machine, status) for machine in machines]

    last = []
    both(RANK, status=1, SIGNAL_IN_STEP_4="SIGTERM")
    assert [path.name for path in Path("two/checkpoints").glob("checkpoint-*")] == ["checkpoint-4"]
    last = ["--resume"]
    (out, _), (other, _) = both("-m", "sbert_entail", status=0)
    assert (json.loads(out)["processes"], other) == (2, "")
    assert cli(*words, "--batch-size", 8, "--output", "one").json
    parts.assert_same_predictions(EntailmentModel("two"), EntailmentModel("one"))
