"""Tests that write themselves: from a call, and from requirements."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.authoring.categories import CATEGORIES
from agenttest_runtime.definitions.base import content_hash
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import validate
from agenttest_runtime.errors import DefinitionError, nearest
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.record import Record
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.operation import ADDS, REACHES_OUT, operation
from agenttest_sdk.operations.runs import RunOperations
from agenttest_sdk.surface import Wait, patience, size_of, surface

MOST_GENERATED = 1000


class TestDraft(Record):
    __test__ = False

    agent: str
    test: dict[str, Any] | None = Field(description="The file's object, as write_test takes it.")
    notes: list[str] = Field(description="What was left out or changed.")
    id: str | None = None
    path: str | None = Field(default=None, description="Where it was saved, if that was asked for.")


class AuthoringOperations(RunOperations):
    @operation(ADDS)
    async def make_test_from_call(
        self,
        call_id: str,
        caller: Annotated[
            Literal["scripted", "simulated", "audio"],
            Field(description="simulated plays that person's goal; audio replays their recorded voice."),
        ] = "scripted",
        keep_personal_data: bool = False,
        save: bool = False,
        id: str | None = None,
        full: Annotated[bool, Field(description="Return all of a long draft.")] = False,
    ) -> TestDraft:
        """Draft a test from a call or a talk: its caller's words, its tools' results as stubs, and checks.

        The checks expect what the agent did, so correct them for a call that went wrong. Then write_test, or pass save.
        """
        from agenttest_runtime.authoring.caller_audio import play_recording
        from agenttest_runtime.authoring.conversion import convert
        from agenttest_runtime.authoring.playground import talks_of
        from agenttest_runtime.authoring.seen import recall
        from agenttest_runtime.authoring.target import Target, save_new
        from agenttest_runtime.store import calls

        runtime, workspace = self.runtime, self.workspace
        if id and not save:
            raise DefinitionError("id names the saved file. Pass save as well, or leave id out.")
        if (talk := (await talks_of(runtime)).get(call_id)) and talk.state != "ended":
            stored = calls.Finished(talk.call.model_copy(deep=True), None, calls.Place(talk.case.agent_name))
        else:
            stored = await runtime.stored(calls.get, call_id)
        call, agent = (await runtime.stored(recall, stored)).original, stored.place.agent
        target = await asyncio.to_thread(Target.of, workspace, agent)
        async with runtime.scope() as scope:
            draft = await convert(call, target, scope, caller, keep_personal_data=keep_personal_data)
        if caller == "audio":
            home = workspace.agent_folder(agent) if save else workspace.data_folder
            await asyncio.to_thread(play_recording, draft, call, workspace, home / "clips" / call.id)
        if stored.grade and stored.grade.status == "failed":
            draft.notes.insert(0, f"This call failed, and the checks expect what it did. {stored.grade.reason[:300]}")
        reply = TestDraft(agent=agent, test=runtime.secrets.mask_json(draft.test), notes=draft.notes)
        if save:
            test = validate(Test, reply.test, "test").before_saving(workspace, agent, "", surface().assistant)
            if id and workspace.path(Test, agent, id).exists():
                raise DefinitionError(f"The test {id} already exists. Use another id, or delete that test first.")
            if id:
                await asyncio.to_thread(workspace.write, test, agent, id)
            reply.id = id or await asyncio.to_thread(save_new, workspace, agent, test)
            reply.path = workspace.relative(workspace.path(Test, agent, reply.id))
        if (room := surface().reply_bytes) and not full:
            _fit(reply, room)
        return reply

    @operation(REACHES_OUT)
    async def generate_tests(
        self,
        agent: str,
        count: Annotated[int, Field(ge=1, le=MOST_GENERATED)] = 60,
        paths: Annotated[
            Sequence[str | Path] | None, Field(description="PDF, text and Markdown files, or folders.")
        ] = None,
        urls: Annotated[list[str] | None, Field(description="Links to Confluence, Jira or GitHub.")] = None,
        focus: Annotated[str | None, Field(max_length=2000, description="What the tests should be about.")] = None,
        categories: Annotated[list[str] | None, Field(description="Such as compliance. By default all.")] = None,
        via: Annotated[str | None, Field(description="The connection that they must run on.")] = None,
        wait_seconds: Wait = None,
    ) -> RunSummary:
        """Have the author model write and save distinct tests, tagged `generated`, from the prompt and documents.

        Each cites its requirement. If the status is `running`, follow it with get_run.
        """
        from agenttest_runtime.authoring.generation import Generation, expected_tokens
        from agenttest_runtime.authoring.sources.reading import Sources
        from agenttest_runtime.authoring.target import Target
        from agenttest_runtime.authoring.work import start_work

        runtime = self.runtime
        for name in set(categories or ()) - CATEGORIES.keys():
            raise DefinitionError(f"There is no category '{name[:60]}'. {nearest(name, CATEGORIES)}")
        target = await asyncio.to_thread(Target.of, self.workspace, agent, via)
        if len(self.workspace.names(Test, agent)) + count > Test.most:
            raise DefinitionError(f"An agent holds at most {Test.most:,} tests. Ask for fewer, or delete some.")
        named: list[Path] = [self._path(path) for path in paths or ()]
        sources = await asyncio.to_thread(Sources.of, named, urls or [], self._path)
        if (author := runtime.models.name_for("author")) is None:
            raise DefinitionError(
                "Generating tests needs a model. Set ANTHROPIC_API_KEY, or [models] author in agenttest.toml. "
                "Without one, recommend_tests suggests tests, and an assistant can write them with write_test."
            )
        runtime.models.require(author)
        same = content_hash(
            ["generate", agent, target.bundle.hash, target.via, count, [*map(str, named)], urls, focus, categories]
        )
        await self._require_approval(f"Write {count} tests for {agent}", [], same, expected_tokens(target, count))
        model, kinds = runtime.scope().model("author", Usage()), list(dict.fromkeys(categories or CATEGORIES))
        writing = Generation(runtime, target, model, sources, count, kinds, focus)
        row = {"kind": "generate", "agent": agent, "via": target.via, "total": count, "fingerprint": same}
        run = await self._follow(
            await start_work(runtime, writing.run, writing.progress, **row), patience(wait_seconds)
        )
        run.summary = run.summary or run.note or run.data.get("stage", "")
        return run


def _fit(reply: TestDraft, room: int) -> None:
    """A reply that is too long loses its largest stubs, or else the whole draft, and says so first."""
    if size_of(reply) <= room or reply.test is None:
        return
    reply.notes = reply.notes[:8]
    whole = f"The whole test is in {reply.path}." if reply.path else "Pass save to keep all of it, or full to see it."
    stubs, left_out = reply.test.get("tools", {}), []
    while stubs and size_of(reply) > room - 500:
        left_out.append(largest := max(stubs, key=lambda name: len(str(stubs[name]))))
        del stubs[largest]
    if size_of(reply) > room - 500:
        reply.test = None
    what = f"the stubs of {', '.join(left_out)[:300]}" if reply.test else "the draft"
    reply.notes.insert(0, f"This reply is too long, so it leaves out {what}. {whole}")
