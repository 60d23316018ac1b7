"""Opens the statements that a command searches: files, folders, a store or a saved index."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sbert_entail.cli.models import load_model
from sbert_entail.cli.options import (
    count_option,
    encoding_option,
    judge_options,
    model_options,
    separator_option,
    threshold_option,
    where_option,
)
from sbert_entail.cli.parsing import Decorator, Options, flag, together
from sbert_entail.cli.paths import OUTPUT
from sbert_entail.data.statements import STATEMENT_FORMATS, Statements, read_statements
from sbert_entail.data.streams import MARKDOWN_SUFFIXES

if TYPE_CHECKING:
    from sbert_entail.facts.store import FactStore
    from sbert_entail.search.index import EntailmentIndex

logger = logging.getLogger(__name__)


@dataclass
class Source:
    """Statements that are ready to search.

    Attributes:
        unit: what tells the user where a statement is: its ``line``, ``row``, ``record``, ``id``, or ``file``.
        arguments: what each search of ``statements`` is to be given.
    """

    name: str
    statements: FactStore | EntailmentIndex
    unit: str
    arguments: dict[str, Any] = field(default_factory=dict)
    is_index: bool = False

    def __post_init__(self) -> None:
        self.count = len(self.statements)


def source_options(top_k: int, default_threshold: str) -> Decorator:
    """The flags that ``open_source`` reads."""
    return together(
        count_option("--top-k", "The most results.", default=top_k),
        threshold_option(default_threshold),
        where_option,
        judge_options,
        model_options,
        flag("--exact", "Use an index, and score every statement instead of a shortlist."),
        click.option("--by-topic", is_flag=True, default=None, help="Order an index's results by topic too."),
        click.option("--save", type=OUTPUT, metavar="FOLDER", help="Keep an index, so that nothing is encoded again."),
        click.option("--column", help="A table's column of statements, by name or by position from 1."),
        click.option("--sheet", help="The sheet of a workbook."),
        click.option("--format", type=click.Choice(STATEMENT_FORMATS), help="By default, what the file looks like."),
        encoding_option,
        separator_option,
    )


@contextlib.contextmanager
def open_source(paths: list[str], options: Options, default_threshold: float | None) -> Iterator[Source]:
    """``default_threshold`` is not for an index, whose probabilities are too rough. With --fail it is always 0.5."""
    source = _source(paths, options)
    if options.fail and not source.count:
        raise ValueError(f"{source.name} holds no statements, so there is nothing to check.")
    if not source.count:
        logger.warning("%s holds no statements.", source.name)
    usual = 0.5 if options.fail else None if source.is_index else default_threshold
    source.arguments |= {"top_k": options.top_k, "threshold": usual if options.threshold is None else options.threshold}
    try:
        yield source
    finally:
        if hasattr(source.statements, "close"):
            source.statements.close()


def open_fact_store(location: str, options: Options, *, create: bool = False) -> FactStore:
    from sbert_entail.facts.locations import is_address

    if not (create or is_address(location) or Path(location).expanduser().exists()):
        raise FileNotFoundError(f"{location} does not exist. Check the name, or create it with `facts add`.")
    return _new_store(location, options)


def _source(paths: list[str], options: Options) -> Source:
    """Files go to a ``FactStore`` in memory, unless a flag asks for an index."""
    from sbert_entail.facts.locations import names_a_store

    first, wants_index = paths[0], bool(options.exact or options.save)
    is_alone, is_for_tables = len(paths) == 1, options.column or options.sheet or options.format or options.separator
    is_store, is_index = any(map(names_a_store, paths)), is_alone and _is_index(Path(first).expanduser())
    is_documents = not is_alone or Path(first).expanduser().is_dir()
    if is_store and not is_alone:
        raise ValueError("A fact store is searched alone. Leave out the other files.")
    if is_for_tables and (is_store or is_documents):
        raise ValueError("Only a single table has columns. Leave out --column, --sheet, --format and --separator.")
    if options.where and not is_store:
        raise ValueError("Only the facts of a store have metadata. Leave out --where.")
    if wants_index and (is_store or is_documents) and not is_index:
        raise ValueError("--exact and --save make an index of a single file. Leave them out, or name one file.")

    if is_index or ((wants_index or options.model) and not (is_store or is_documents)):
        return _index(first, options, is_saved=is_index)
    if is_store:
        store = open_fact_store(first, options)
        return Source(store.name, store, "id", {"where": options.where})
    if is_documents or (Path(first).suffix.lower() in MARKDOWN_SUFFIXES and not is_for_tables):
        return _sentences(paths, options)
    statements, store = _statements(first, options), _new_store(None, options)
    store.add(list(statements.by_number.values()), list(statements.by_number), batch_size=options.batch_size)
    return Source(first, store, statements.unit)


def _new_store(location: str | None, options: Options) -> FactStore:
    from sbert_entail.facts.store import FactStore
    from sbert_entail.runtime.judge import Judge

    given = vars(options)  # A command that needs no model or no judge lacks their flags.
    if given.get("judge_model") and options.no_judge:
        raise click.UsageError("Give --judge-model or --no-judge, not both.")
    on_gpu = given.get("device") not in (None, "cpu")
    model = load_model(options) if given.get("model") or given.get("revision") or on_gpu else None
    judge: Judge | bool = not given.get("no_judge", True)
    if judge and (options.judge_model or on_gpu):
        judge = Judge(options.judge_model, device=options.device)
    return FactStore(location, model=model, judge=judge)


def _sentences(paths: list[str], options: Options) -> Source:
    """Headings are left out, since they name a subject and state nothing."""
    from sbert_entail.data.documents import read_documents

    texts, places = [], []
    for document in read_documents(paths, encoding=options.encoding):
        for sentence in document.sentences():
            if sentence.kind != "heading":
                texts.append(sentence.plain)
                places.append({"file": document.name, "line": sentence.line})
    store = _new_store(None, options)
    store.add(texts, metadata=places, batch_size=options.batch_size)
    return Source(", ".join(paths), store, "file")


def _statements(path: str, options: Options) -> Statements:
    return read_statements(path, options.column, options.sheet, options.format, options.encoding, options.separator)


def _index(path: str, options: Options, *, is_saved: bool) -> Source:
    statements = None if is_saved else _statements(path, options)

    from sbert_entail.search.folder import check_target
    from sbert_entail.search.index import EntailmentIndex

    if options.save:
        check_target(options.save.expanduser(), own=None, overwrite=options.overwrite)
    if statements is None:
        index = EntailmentIndex.load(path, load_model(options) if options.model or options.revision else None)
        if options.device and hasattr(index.model, "to"):
            index.model.to(options.device)
        elif options.device not in (None, "cpu"):
            raise ValueError(f"The model in {path} runs on the CPU. Leave out --device.")
    else:
        index = EntailmentIndex(load_model(options))
        texts = list(statements.by_number.values())
        bar = len(texts) > options.batch_size
        index.add(texts, ids=list(statements.by_number), batch_size=options.batch_size, show_progress_bar=bar)
    if options.save:
        index.save(options.save, overwrite=options.overwrite)
    arguments = {"exact": options.exact, "cross_encoder": options.judge_model, "by_topic": options.by_topic}
    return Source(path, index, "id" if statements is None else statements.unit, arguments, is_index=True)


def _is_index(path: Path) -> bool:
    return (path / "index.json").is_file() and any(path.glob("data-*"))
