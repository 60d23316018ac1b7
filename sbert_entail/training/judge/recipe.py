from collections.abc import Mapping

from sbert_entail.training.recipe import Recipe, load_recipe


def load_judge_recipe(name: str = "judge", overrides: Mapping[str, object] | None = None) -> Recipe:
    return load_recipe(name, overrides)
