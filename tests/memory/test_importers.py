import json

import pytest

from sbert_entail import FactStore
from sbert_entail.memory.importers import read_foreign

ENTITIES = [
    {"name": "Oda_Berg", "entityType": "person", "observations": ["Lives in Tromsø", "Oda Berg keeps bees"]},
    {"name": "default_user", "entityType": "person", "observations": ["Lives in Turin"]},
    {"name": "Fjordline", "entityType": "company", "observations": []},
]
RELATION = {"from": "Oda_Berg", "to": "Fjordline", "relationType": "works_at"}
LINES = [*({"type": "entity"} | entity for entity in ENTITIES), {"type": "relation"} | RELATION]
TEXTS = [
    "Oda Berg: Lives in Tromsø",
    "Oda Berg keeps bees",
    "Lives in Turin",
    "Fjordline: company",
    "Oda Berg works at Fjordline",
]
GRAPH = "\n".join(json.dumps(line, ensure_ascii=False) for line in LINES)


def memory(number, user="ada", **fields):
    stamp = f"2025-03-0{number}T10:00:00-08:00"
    row = {"id": f"m{number}", "memory": f"Has {number} hens", "hash": "0f", "metadata": None, "created_at": stamp}
    return row | {"updated_at": None, "user_id": user} | fields


def saved(tmp_path, content, encoding="utf-8"):
    path = tmp_path / "memory.json"
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [GRAPH, "\n" + GRAPH.replace("\n", "\r\n\r\n"), {"entities": ENTITIES, "relations": [RELATION]}],
    ids=["lines", "windows", "read_graph"],
)
def test_each_observation_and_relation_is_a_fact_that_names_its_subject(tmp_path, content, encoding):
    records = read_foreign(saved(tmp_path, content, encoding))
    assert [record["text"] for record in records] == TEXTS
    assert records[0]["metadata"] == {"entity": "Oda_Berg", "entityType": "person"}


@pytest.mark.parametrize("wrap", [list, lambda rows: {"results": rows}])
def test_mem0_keeps_its_ids_and_fields_and_comes_oldest_first(tmp_path, wrap):
    first, second = read_foreign(saved(tmp_path, wrap([memory(2, metadata={"topic": "farm"}), memory(1)])))
    assert first["id"] == "m1"
    assert second == {
        "id": "m2",
        "text": "Has 2 hens",
        "metadata": {"created_at": "2025-03-02T10:00:00-08:00", "user_id": "ada", "topic": "farm"},
    }


def test_mem0s_relations_are_facts_too(tmp_path):
    relation = {"source": "ada", "relationship": "lives_in", "target": "turin"}
    assert read_foreign(saved(tmp_path, {"results": [], "relations": [relation]}))[0]["text"] == "ada lives in turin"


@pytest.mark.parametrize("content", ["", '{"text": "Keeps bees"}\n{"text": "Rows"}', "Keeps bees"])
def test_other_files_are_left_to_the_store(tmp_path, content):
    assert read_foreign(saved(tmp_path, content)) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GRAPH[:-9], "line 4"),
        (GRAPH.replace('"Lives in Turin"', "7"), "line 2 has an observation"),
        ({"results": [memory(1), {"id": "m2"}]}, "memory 2 has no text under 'memory'"),
        ({"results": "none"}, "not a list"),
        ({"results": [memory(1), memory(2, "bo")], "relations": [{}]}, "Export each user alone"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_foreign(saved(tmp_path, content))


def test_importing_twice_adds_nothing_and_users_stay_apart(tmp_path, onnx_model):
    with FactStore(model=onnx_model, judge=False) as store:
        for _ in range(2):
            store.import_jsonl(saved(tmp_path, GRAPH))
        store.import_jsonl(saved(tmp_path, {"results": [memory(1), memory(2, "bo")]}))
        assert [fact.text for fact in store] == TEXTS
        assert [[fact.id for fact in store.namespace(user)] for user in ("ada", "bo")] == [["m1"], ["m2"]]
