"""The real command, with a report of what this rank did, and a signal or a kill at a chosen moment."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from sbert_entail import EntailmentLoss, EntailmentModel, Judge
from sbert_entail.cli.main import main

report = {"batches": [], "saves": 0, "judged_between_meetings": [0]}
heads = []


def watch(module, arguments):
    if not isinstance(module, EntailmentLoss):
        return
    heads.append(module.head)
    report["batches"].append(arguments[0][0]["input_ids"].tolist())
    if torch.distributed.is_initialized():
        report.update(rank=torch.distributed.get_rank(), world_size=torch.distributed.get_world_size())
    if module.head.steps == 3 and "SIGNAL_IN_STEP_4" in os.environ:
        os.kill(os.getpid(), signal.Signals[os.environ["SIGNAL_IN_STEP_4"]])


def note_head_rate(optimizer, *_):
    (group,) = (group for group in optimizer.param_groups if any(p is heads[0].intercept for p in group["params"]))
    report["head_rate"] = group["lr"]


def save_model(*arguments, real=EntailmentModel.save, **options):
    report["saves"] += 1
    real(*arguments, **options)


def judge(self, pairs, real=Judge.predict_proba, **options):
    report["judged_between_meetings"][-1] += len(pairs)
    return real(self, pairs, **options)


def meet(*arguments, real=torch.distributed.all_gather_object, **options):
    report["judged_between_meetings"].append(0)
    return real(*arguments, **options)


def save_state(state, path, real=torch.save, **options):
    real(state, path, **options)
    if str(path).endswith(os.getenv("KILL_WHILE_WRITING", "\0")):
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    torch.nn.modules.module.register_module_forward_pre_hook(watch)
    register_optimizer_step_pre_hook(note_head_rate)
    EntailmentModel.save, torch.save = save_model, save_state
    Judge.predict_proba, torch.distributed.all_gather_object = judge, meet
    status = main()
    if heads:
        report.update(head=[heads[0].weight.tolist(), heads[0].bias.tolist()])
    Path(f"rank-{os.getenv('RANK', 0)}.json").write_text(json.dumps(report))
    sys.exit(status)
