PYTHON ?= python3
FROM ?= wheel
BIN := .venv/bin
SITE_PACKAGES := import site; print(site.getsitepackages()[0])
CORE_TESTS := tests/core tests/data tests/evaluation tests/runtime tests/search/test_index.py \
	$(patsubst %,tests/facts/test_%.py,contract sqlite store) \
	$(patsubst %,tests/model/test_%.py,card model packing saving sharing) \
	$(patsubst %,tests/training/test_%.py,loss recipes run trainer)

.PHONY: demo test test-lowest lint docs integrations install-check light-check

demo: .venv/installed
	@$(BIN)/sbert-entail demo

test: .venv/installed-extras
	$(BIN)/pytest --numprocesses 2

test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --constraint constraints-lowest.txt --editable '.[documents,export,postgres,xlsx,zstd]' pytest hypothesis
	.venv-lowest/bin/pytest $(CORE_TESTS) -k "not qdrant and not usual_loggers"

lint: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

docs: .venv/installed-extras
	$(BIN)/python -m tests.cli.reference > docs/commands.md
	$(BIN)/python -m tests.screenshot
	$(BIN)/python -m tests.notebooks

integrations: .venv-integrations/installed
	INTEGRATIONS_PYTHON=$(CURDIR)/.venv-integrations/bin/python PYTHONPATH=$(CURDIR) $(BIN)/pytest tests/claims/test_integrations.py

install-check:
	$(PYTHON) .ci/install_check.py full $(FROM)

light-check:
	$(PYTHON) .ci/install_check.py light $(FROM)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-extras: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[agreement,dev,documents,export,mcp,notebooks,postgres,xlsx,zstd]'
	touch $@ .venv/installed

# DeepEval needs older releases of some of our libraries, so this environment lies over the main one and leaves it as it is.
.venv-integrations/installed: .venv/installed-extras
	$(PYTHON) -m venv $(@D)
	$(BIN)/python -c "$(SITE_PACKAGES)" > "$$($(@D)/bin/python -c "$(SITE_PACKAGES)")/project.pth"
	$(@D)/bin/pip install --quiet --quiet --no-compile ragas==0.4.3 langchain-community==0.4.1 'ray[data]==2.61.0' haystack-ai==3.4.1
	$(@D)/bin/pip install --quiet --quiet --no-compile deepeval==4.3.1
	touch $@
