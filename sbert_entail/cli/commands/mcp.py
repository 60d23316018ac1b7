"""``sbert-entail mcp``."""

from __future__ import annotations

import contextlib
import functools
import importlib.util

import click

from sbert_entail.cli.models import load_judges
from sbert_entail.cli.options import judge_model_option, model_option, namespace_option
from sbert_entail.cli.parsing import Options
from sbert_entail.cli.paths import INPUT
from sbert_entail.cli.sources import open_fact_store


# It is a plain Click command, since the protocol needs the real standard output. The library keeps all else off it.
@click.command()
@click.argument("store", type=INPUT)
@namespace_option
@model_option
@judge_model_option
def mcp(store: str, **flags: str | None) -> None:
    """Serve a store to an assistant, as MCP tools over stdio."""
    if importlib.util.find_spec("mcp") is None:
        raise ImportError("The MCP server needs the extra `mcp`. Install it with `pip install 'mcp>=2.4'`.")

    from sbert_entail.mcp_server import build_server

    options = Options(**flags, device=None, revision=None)
    with open_fact_store(store, Options(namespace=options.namespace), create=True):
        pass  # This loads no model, and reports at once a store that cannot be used.

    # A judge that is named is opened once. Otherwise the store's model brings its own.
    judges = functools.cache(lambda: load_judges(options, None))
    with contextlib.ExitStack() as stack:
        build_server(lambda: stack.enter_context(open_fact_store(store, options, create=True)), judges).run()
