"""The server in a process of its own, with the official client."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from sbert_entail import FactStore

TURIN, DUBLIN = "The user lives in Turin.", "The user lives in Dublin."


def session(conversation, *words):
    """Start a server, and give the conversation a function that calls a tool."""

    async def run():
        arguments = ["-m", "sbert_entail", "mcp", "memory.db", *words]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else json.loads(result.content[0].text)

            await conversation(call, client)

    asyncio.run(run())


@pytest.mark.usefixtures("onnx_model", "judge", "large_judge")
def test_memories_outlast_a_restart():
    with FactStore("memory.db") as store:
        store.namespace("bo").add("The user keeps bees.", ids="bees")

    async def first(call, client):
        assert "no memory" in await call("check_answer", answer=TURIN)
        assert (await call("remember", text=TURIN))["action"] == "added"
        moved = await call("remember", text=DUBLIN)
        assert (moved["action"], moved["retired"]) == ("replaced", [0])
        assert "empty" in await call("remember", text=" ")

    async def second(call, client):
        assert (await call("recall", query="Where is home?"))["memories"] == [{"id": 1, "text": DUBLIN}]
        assert [(await call("check_answer", answer=text))["passed"] for text in (DUBLIN, TURIN)] == [True, False]
        assert (await call("check_answer", answer=TURIN, sources=[TURIN]))["passed"]
        assert [fact["text"] for fact in (await call("history", id=1))["memories"]] == [TURIN, DUBLIN]
        await call("restore", id="0")
        [conflict] = (await call("list_conflicts"))["conflicts"]
        assert (await call("replace", id=conflict["newer"]["id"], text=TURIN))["fact"]["id"] == 0
        assert "no id 'bees'" in await call("forget", id="bees")
        await call("forget", id=0)

    for conversation in (first, second):
        session(conversation, "--namespace", "ada")
    with FactStore("memory.db") as store:
        assert (store.namespace("ada").facts(retired=True), len(store.namespace("bo"))) == ([], 1)


def test_the_handshake_needs_no_model():
    async def conversation(call, client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "unsure" in tools["remember"].description
        assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == ["forget"]
        assert "missing" in await call("recall", query="home")

    session(conversation, "--model", "./missing")


def test_a_file_that_is_no_store_is_refused_at_once(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("Keeps bees\n" * 20)
    assert "notes.txt" in cli("mcp", "notes.txt").error


def test_a_multilingual_store_brings_its_models(multilingual):
    FactStore("memory.db", model=multilingual).close()

    async def conversation(call, client):
        await call("remember", text="Der Nutzer wohnt in Rostock.")
        assert (await call("remember", text="Der Nutzer wohnt in Passau."))["action"] == "replaced"
        assert (await call("check_answer", answer="Der Nutzer lebt in Passau."))["verdict"] == "faithful"

    session(conversation)
