from pathlib import Path

import pytest

from sbert_entail.training.recipe import load_recipe, recipe_names
from tests import parts


@pytest.mark.parametrize(
    ("name", "own"), [("paper-snli", ("snli", 2e-5, 8, "paper")), ("paper-mnli", ("mnli", 2e-6, 4, "paper+1"))]
)
def test_the_papers_recipes(name, own):
    recipe = load_recipe(name)
    assert (*recipe.train, recipe.learning_rate, recipe.batch_size, recipe.init) == own
    assert (recipe.model, recipe.projection) == ("google-bert/bert-large-uncased", 0)
    assert (recipe.head_learning_rate, recipe.warmup, recipe.scale) == (0.006, 0.3, 6)


@pytest.mark.parametrize("name", [name for name in recipe_names() if name != "judge"])
def test_flags_come_before_a_recipe_and_its_frozen_table(name):
    assert load_recipe(name, {"freeze_encoder": True, "lora_rank": 0, "batch_size": 3, "train": "a"}).batch_size == 3


def test_a_recipes_shares_are_dropped_for_another_number_of_data_sets():
    assert [load_recipe("everyday", {"train": files}).shares for files in (["a", "b"], ["a"])] == [(5, 1), ()]


def test_a_judges_file_builds_on_the_recipe_judge_and_takes_only_a_judges_settings():
    Path("mine.toml").write_text('kind = "judge"\nepochs = 1')
    assert load_recipe("mine.toml") == load_recipe("judge", {"epochs": 1})
    with pytest.raises(ValueError, match="unknown setting 'projection'"):
        load_recipe("mine.toml", {"projection": 64})


def test_a_users_file_builds_on_the_default():
    Path("mine.toml").write_text(
        "max_train = 1e4\r\nbatch-size = 4\r\n[frozen]\r\nepochs = 7\r\n", encoding="utf-8-sig"
    )
    recipe, frozen = load_recipe("mine.toml"), load_recipe("mine.toml", {"freeze_encoder": True})
    assert (recipe.batch_size, recipe.epochs, recipe.model) == (4, 1, load_recipe().model)
    assert (frozen.batch_size, frozen.epochs, frozen.max_train) == (4, 7, 10_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learnig_rate = 1e-5", "Did you mean learning_rate"),
        ("epochs = 0", "greater than 0"),
        ("learning_rate = nan", "finite"),
        ('batch_size = "8"', "integer"),
        ("batch_size = true", "integer"),
        ("shares = [1, -1]", "shares to -1"),
        ("[frozen]\nepoch = 1", "Did you mean epochs"),
        ('kind = "oracle"', "'embeddings' or 'judge'"),
        ('init = "zeros"', "'standardised', 'paper'"),
        ("epochs: 3", "not valid TOML"),
    ],
)
def test_faults_are_named(text, message):
    Path("mine.toml").write_text(text)
    with pytest.raises(ValueError, match=f"mine.toml.*{message}"):
        load_recipe("mine.toml")


def test_the_commands_that_train_are_imported_without_heavy_libraries():
    modules = ", ".join(f"sbert_entail.cli.commands.{name}" for name in ("train", "demo", "reproduce", "transfer"))
    loaded = parts.python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"pydantic", "torch", "datasets", "sklearn"} & set(loaded)
