"""Opens the statements that a command searches: files, folders, a store or a saved index."""

from __future__ import annotations

import contextlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sbert_entail.cli.models import load_judges, load_model
from sbert_entail.cli.options import (
    count_option,
    encoding_option,
    exclude_option,
    judge_options,
    model_options,
    namespace_option,
    separator_option,
    threshold_option,
    where_option,
)
from sbert_entail.cli.parsing import Decorator, Options, flag, together
from sbert_entail.cli.paths import OUTPUT
from sbert_entail.data.documents import DOCUMENT_FORMATS
from sbert_entail.data.folders import Reading, SkippedFile
from sbert_entail.data.statements import STATEMENT_FORMATS, Statement, read_sources

if TYPE_CHECKING:
    from sbert_entail.core.protocols import Encoder
    from sbert_entail.facts.store import FactStore
    from sbert_entail.search.cache import Cache
    from sbert_entail.search.index import EntailmentIndex
    from sbert_entail.search.results import Id

logger = logging.getLogger(__name__)

_READING_FLAGS = ("column", "sheet", "format", "encoding", "separator", "exclude")
_STORE_FLAGS = ("where", "namespace")
_INDEX_FLAGS = ("exact", "save")


@dataclass
class Source:
    """Statements that are ready to search.

    Attributes:
        unit: what tells the user where a statement is: its ``id``, its ``file``, or its ``line`` or the like.
        count: how many statements will be searched.
        arguments: what each search of ``statements`` is to be given.
        skipped: what the user may expect to be searched, and is not.
        origins: for files, what was read under each id, in order.
    """

    name: str
    statements: FactStore | EntailmentIndex
    unit: str
    count: int
    arguments: dict[str, Any] = field(default_factory=dict)
    skipped: Sequence[SkippedFile] = ()
    origins: dict[Id, Statement] = field(default_factory=dict)
    is_index: bool = False


def source_options(top_k: int) -> Decorator:
    """The flags that ``open_source`` reads."""
    return together(
        count_option("--top-k", "The most results to show.", default=top_k),
        threshold_option(0.5),
        where_option,
        namespace_option,
        exclude_option,
        click.option("--column", help="A table's column of statements, by name or by position from 1."),
        click.option("--sheet", help="The sheet of a workbook."),
        click.option(
            "--format",
            type=click.Choice(STATEMENT_FORMATS),
            metavar="FORMAT",
            help=f"Read the files as one of: {', '.join(STATEMENT_FORMATS)}.",
        ),
        encoding_option,
        separator_option,
        judge_options,
        model_options,
        click.option("--save", type=OUTPUT, metavar="FOLDER", help="Save the files as an index, to give as a SOURCE."),
        flag("--exact", "Score every statement of files or an index, and not a shortlist."),
        click.option("--by-topic", is_flag=True, default=None, help="Rank an index by topic even with --no-judge."),
    )


@contextlib.contextmanager
def open_source(paths: list[str], options: Options, cache: Cache | None = None) -> Iterator[Source]:
    """With ``--fail``, having no statements is an error.

    ``cache`` keeps the vectors and the verdicts of files between runs.
    """
    from sbert_entail.facts.locations import names_a_store

    with contextlib.ExitStack() as stack:
        if any(map(names_a_store, paths)):
            _refuse(options, (*_READING_FLAGS, *_INDEX_FLAGS), "a fact store", paths)
            source = _of_store(stack.enter_context(open_fact_store(paths[0], options)), options)
        elif any(map(_is_index, paths)):
            _refuse(options, (*_READING_FLAGS, *_STORE_FLAGS), "a saved index", paths)
            source = _of_saved_index(paths[0], options)
        else:
            _refuse(options, _STORE_FLAGS, "files")
            source = _of_files(paths, options, stack, cache)
        if not source.count:
            _note_empty(source, options)
        source.arguments |= {"top_k": options.top_k, "threshold": options.threshold}
        yield source


@contextlib.contextmanager
def open_fact_store(location: str, options: Options, *, create: bool = False) -> Iterator[FactStore]:
    """The store, or the namespace that ``--namespace`` names. A command may lack that flag, a model's or a judge's."""
    from sbert_entail.facts.locations import is_address
    from sbert_entail.facts.store import FactStore

    if not (create or is_address(location) or Path(location).expanduser().exists()):
        raise FileNotFoundError(f"{location} does not exist. Check the name, or create it with `facts add`.")
    given = vars(options)
    model: Encoder | None = load_model(options) if given.get("model") or given.get("revision") else None
    if model is None and given.get("device") not in (None, "cpu"):
        with FactStore(location) as store:  # Only the judges move to the device, and they must suit this model.
            model = store.model
    judges = load_judges(options, model) if "judge_model" in given else True
    with FactStore(location, model=model, judge=judges) as store:
        yield store.namespace(options.namespace) if given.get("namespace") else store


def statements_of(paths: Sequence[str], options: Options) -> Reading[Statement]:
    return read_sources(paths, **{name: getattr(options, name) for name in _READING_FLAGS})


def _refuse(options: Options, flags: Sequence[str], kind: str, alone: Sequence[str] = ()) -> None:
    if len(alone) > 1:
        raise ValueError(f"{kind.capitalize()} is searched alone. Leave out the other sources.")
    for name in flags:
        if getattr(options, name):
            raise ValueError(f"--{name} does not apply to {kind}. Leave it out.")


def _note_empty(source: Source, options: Options) -> None:
    message = f"{source.name} holds no statements{' that match --where' if options.where else ''}"
    if not options.fail:
        logger.warning("%s.", message)
        return
    for skipped in source.skipped:
        logger.warning("%s was skipped: %s", skipped.name, skipped.reason)
    raise ValueError(f"{message}, so --fail has nothing to check.")


def _of_store(store: FactStore, options: Options) -> Source:
    others = [name for name in store.namespaces() if name] if options.namespace is None else []
    skipped = [SkippedFile(f"The namespace {name!r}", "it is searched only with --namespace.") for name in others]
    count = len(store.facts(options.where)) if options.where else len(store)
    return Source(store.name, store, "id", count, {"where": options.where}, skipped)


def _of_saved_index(path: str, options: Options) -> Source:
    from sbert_entail.search.index import EntailmentIndex

    index = EntailmentIndex.load(path, load_model(options) if options.model or options.revision else None)
    if options.device and hasattr(index.model, "to"):
        index.model.to(options.device)
    return _of_index(path, index, "id", options)


def _of_index(name: str, index: EntailmentIndex, unit: str, options: Options) -> Source:
    if options.save:
        index.save(options.save, overwrite=options.overwrite)
    judges = load_judges(options, index.model)
    arguments = {"exact": options.exact, "cross_encoder": judges, "by_topic": options.by_topic}
    return Source(name, index, unit, len(index), arguments, is_index=True)


def _of_files(paths: list[str], options: Options, stack: contextlib.ExitStack, cache: Cache | None) -> Source:
    """A store in memory holds them, unless the flags or the model need an index. Both use the same engine."""
    found = statements_of(paths, options)
    name, texts, contexts = ", ".join(paths), [one.text for one in found], [one.context for one in found]
    unit, ids = _ids(found, paths)

    from sbert_entail.facts.store import FactStore
    from sbert_entail.search.folder import check_target
    from sbert_entail.search.index import EntailmentIndex

    if options.save:
        check_target(options.save, own=None, overwrite=options.overwrite)
    model: Any = load_model(options)
    if options.exact or options.save or model.topic_map is None:
        index = EntailmentIndex(model)
        index.add(texts, ids=ids, contexts=contexts, batch_size=options.batch_size)
        source = _of_index(name, index, "id" if unit == "file" else unit, options)
    else:
        judges = load_judges(options, model)
        if cache:
            model, judges = cache.model(model), cache.judges(judges)
        store = stack.enter_context(FactStore(model=model, judge=judges))
        store.add(texts, ids, list(map(_metadata, found)), contexts=contexts, batch_size=options.batch_size)
        source = Source(name, store, unit, len(found))
    source.skipped, source.origins = found.skipped, dict(zip(ids, found, strict=True))
    return source


def _ids(found: Reading[Statement], paths: list[str]) -> tuple[str, Sequence[Id]]:
    """Ids that say where each statement is: line numbers for one list or table, or else such as ``docs/a.md:12``.

    The second sentence of that line is ``docs/a.md:12 #2``.
    """
    numbers, path = [one.number for one in found], Path(paths[0]).expanduser()
    is_one_list = len(paths) == 1 and not (path.is_dir() or path.suffix.lower()[1:] in DOCUMENT_FORMATS)
    if found and is_one_list and len(set(numbers)) == len(numbers):
        return found[0].unit, numbers
    ids, seen = [], Counter[str]()
    for one in found:
        place = f"{one.file}:{one.number}" if one.unit == "line" else f"{one.file}, {one.unit} {one.number}"
        seen[place] += 1
        ids.append(place if seen[place] == 1 else f"{place} #{seen[place]}")
    return "file", ids


def _metadata(statement: Statement) -> dict[str, object]:
    own_id = {"table_id": statement.id} if statement.id else {}
    return {"file": statement.file, statement.unit: statement.number} | own_id


def _is_index(name: str) -> bool:
    path = Path(name).expanduser()
    return (path / "index.json").is_file() and any(path.glob("data-*"))
