import traceback
from pathlib import Path

import numpy as np
import psycopg
import pytest

from sbert_entail import FactStore
from sbert_entail.facts import postgres
from sbert_entail.facts.filters import Filter
from tests.facts.conftest import ALLOWED, FORBIDDEN, OTHERS, SCENES, ids
from tests.postgres import pooled_url  # noqa: F401


@pytest.mark.parametrize(
    "url",
    [
        "{server}/missing",
        "postgresql://tester@{host}/missing?password=hunter2",
        "postgresql://tester:hunter2%zz@{host}/missing",
        "postgresql://tester:a@hunter2@{host}/missing",
        "postgresql://tester:hunter2/a@{host}/missing",
        "postgresql+psycopg://tester:hunter2@{host}/missing",
        "host=127.0.0.1 port={port} dbname=missing user=tester password=hunter2",
    ],
)
def test_no_password_appears_in_an_error(postgres_server, url):
    host = postgres_server.partition("@")[2]
    address = url.format(
        server=postgres_server.replace("tester", "tester:hunter2"), host=host, port=host.partition(":")[2]
    )
    with pytest.raises((ValueError, OSError)) as caught:
        FactStore(address)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_index_gives_full_shortlists_under_a_filter(postgres_url, tiny, monkeypatch):
    monkeypatch.setattr(postgres, "_FEW_FACTS", 0)
    # On so small a table the planner would sort every row. The second setting makes a filtered scan give up early.
    url = postgres_url + "?options=-cenable_sort%3Doff%20-chnsw.max_scan_tuples%3D1"
    with FactStore(url, model=tiny, judge=False) as store:
        store.add(SCENES[:400], metadata=[{"user": row % 4} for row in range(400)])
        tables, query = store._tables, store._encoder.encode([SCENES[400]])
        with tables.reading():
            everything, nearest = (
                tables.vectors(tables.shortlist("", query.topics[0], Filter(""), n)) for n in (400, 60)
            )
            assert len(tables.shortlist("", query.topics[0], Filter.checked("", {"user": 1}), 60)) == 60
            ((scans,),) = tables.database.execute("SELECT pg_stat_get_xact_numscans('entail_vectors_topic'::regclass)")
    assert scans >= 2
    assert np.mean(query.cosines(nearest) >= np.sort(query.cosines(everything))[-60] - 1e-6) > 0.9


def test_a_lost_connection_is_made_again(postgres_url):
    with FactStore(postgres_url) as store, psycopg.connect(postgres_url) as other:
        other.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert len(store) == 0


def use(address, model, judge):
    """Two clients take turns, often enough that a driver would prepare their statements."""
    with FactStore(address, model=model, judge=judge) as store, FactStore(address, model=model, judge=judge) as other:
        for text in [*SCENES[:6], *OTHERS]:
            store.add(text, metadata={"user": 1})
            other.add(text, metadata={"user": 2})
        added = store.add(ALLOWED)
        assert ids(other.review(FORBIDDEN).conflicts) == added


def test_a_pool_in_transaction_mode_works(pooled_url, onnx_model, judge):  # noqa: F811
    use(pooled_url, onnx_model, judge)


def test_pgvector_may_live_in_another_schema(postgres_url, pooled_url, onnx_model, judge):  # noqa: F811
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        owner.execute('CREATE SCHEMA "Add ons"; CREATE EXTENSION vector SCHEMA "Add ons"')
        use(pooled_url, onnx_model, judge)
        schemas = owner.execute("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'entail%'").fetchall()
    assert schemas == [("public",)]


def test_each_form_of_address_reaches_the_database(postgres_url, onnx_model):
    with FactStore(postgres_url, model=onnx_model) as store:
        store.add(ALLOWED)
    keywords = psycopg.conninfo.make_conninfo(**psycopg.conninfo.conninfo_to_dict(postgres_url))
    for address in (
        keywords,
        *(postgres_url.replace("postgresql", name) for name in ("postgres", "postgresql+psycopg")),
    ):
        with FactStore(address) as store:
            assert len(store) == 1
    assert list(Path().iterdir()) == []
    Path(keywords).touch()
    with pytest.raises(ValueError, match="also a file's name"):
        FactStore(keywords)
