"""The API reference is the record of what is public."""

import importlib
import inspect

import pytest

import sbert_entail
from sbert_entail.core.predictor import Predictor
from tests import parts

PAGE = " ".join((parts.ROOT / "docs" / "api.md").read_text(encoding="utf-8").split())
MODULES = [
    sbert_entail,
    *(importlib.import_module(f"sbert_entail.{name}") for name in ("scores", "search", "annotation", "evaluation")),
]
# What sentence-transformers asks of a loss.
OF_A_LOSS = {"citation", "get_config_dict"}
# What both kinds of model inherit.
OF_A_MODEL = ("predict", "predict_proba", "scores", "proba_matrix", "score_matrix")


def public_names():
    for name, value in {name: getattr(module, name) for module in MODULES for name in module.__all__}.items():
        yield name, value
        is_model = inspect.isclass(value) and issubclass(value, Predictor)
        yield from ((f"{name}.{member}", getattr(value, member)) for member in OF_A_MODEL if is_model)
        for member in vars(value) if inspect.isclass(value) else ():
            is_inherited = any(hasattr(base, member) for base in value.__bases__)
            if not (member.startswith(("_", "model_card_data")) or is_inherited or member in OF_A_LOSS):
                yield f"{name}.{member}", getattr(value, member)


@pytest.mark.parametrize(("name", "value"), list(public_names()), ids=[name for name, _ in public_names()])
def test_the_reference_has_each_signature(name, value):
    short = name.rpartition(".")[2]
    if not callable(value):
        assert f"`{short}`" in PAGE
        return
    parameters = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters.values()
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])
    assert f"{short}{bare}" in PAGE
