"""The private names of other libraries that we rely on. If one fails here, read its new source and adapt its user."""

import importlib
import inspect
import pkgutil
import re

import pytest
import torch
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer
from transformers import Trainer

import sbert_entail
from tests import parts

# The owner, the name, its first parameters, and the class that must still call it.
PRIVATE = [
    (SentenceTransformer, "_create_model_card", ["path", "model_name"], SentenceTransformerTrainer),
    (SentenceTransformerTrainer, "_save", ["output_dir"], Trainer),
    (SentenceTransformerTrainer, "_load_best_model", [], Trainer),
    (SentenceTransformerTrainer, "_load_from_checkpoint", ["checkpoint_path"], Trainer),
    (torch.nn.Module, "_apply", ["fn", "recurse"], torch.nn.Module),
]
# `evaluate` documents these two as the methods that a metric must define.
DOCUMENTED = {"_info", "_compute"}


@pytest.mark.parametrize(("owner", "name", "parameters", "caller"), PRIVATE, ids=[row[1] for row in PRIVATE])
def test_a_private_method_is_as_we_use_it(owner, name, parameters, caller):
    assert hasattr(owner, name), f"{owner.__name__}.{name} is gone."
    found = list(inspect.signature(getattr(owner, name)).parameters)[1 : len(parameters) + 1]
    assert found == parameters, f"{owner.__name__}.{name} has other parameters."
    sources = [inspect.getsource(base) for base in caller.__mro__ if base.__module__ not in ("builtins", "abc")]
    assert f".{name}(" in "".join(sources), f"{caller.__name__} no longer calls {name}."


def test_a_config_still_names_its_attention(plain):
    assert getattr(plain.config, "_attn_implementation", None) == "sdpa", "Without it, no batch would be packed."


def test_no_other_private_name_is_used():
    used = set()
    for found in pkgutil.walk_packages(sbert_entail.__path__, "sbert_entail."):
        if found.name.endswith("__main__"):
            continue
        module = importlib.import_module(found.name)
        for kind in vars(module).values():
            if inspect.isclass(kind) and kind.__module__ == found.name:
                theirs = [base for base in kind.__mro__ if not base.__module__.startswith("sbert_entail")]
                names = re.findall(r"(?:def |\.)(_[a-z]\w*)", inspect.getsource(kind))
                used |= {name for name in names if any(hasattr(base, name) for base in theirs)}
    assert used - DOCUMENTED == {row[1] for row in PRIVATE}
    source = "".join(path.read_text(encoding="utf-8") for path in parts.ROOT.glob("sbert_entail/**/*.py"))
    assert re.findall(r"^ *from (?!sbert_entail|__future__)\S+ import .*\b_\w+|^ *from \S+\._\w+", source, re.M) == []
