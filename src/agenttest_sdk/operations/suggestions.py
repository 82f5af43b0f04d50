"""Suggested tests: asking for them, coaching, and deciding on them."""

import asyncio
from typing import Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.authoring.suggestion import Source, Suggestion
from agenttest_runtime.definitions.base import NotBlank
from agenttest_runtime.errors import DefinitionError, ModelError, shorten
from agenttest_runtime.record import Record
from agenttest_sdk.operation import ADDS, Operations, operation
from agenttest_sdk.surface import Wait, patience, size_of, surface

Words = Annotated[str, Field(max_length=4000), NotBlank]


class Suggestions(Record):
    summary: str
    suggestions: list[Suggestion] = []
    run_id: str | None = Field(default=None, description="The run that is still writing them.")


class SuggestionOperations(Operations):
    @operation(ADDS)
    async def recommend_tests(
        self, agent: str, via: str | None = None, version: str | None = None, wait_seconds: Wait = None
    ) -> Suggestions:
        """Suggest up to 3 tests from the agent's setup, gaps in its tests and its recent calls. Needs no model.

        They wait for review_suggestions.
        """
        return await self._advise("recommended", agent, None, "", patience(wait_seconds), via, version)

    @operation(ADDS, "authoring")
    async def coach_call(self, call_id: str, note: Words, wait_seconds: Wait = None) -> Suggestions:
        """Turn a reviewer's note on what the agent should have done in a call into up to 2 suggested tests."""
        from agenttest_runtime.store import calls

        agent = (await self.runtime.stored(calls.get, call_id)).place.agent
        return await self._advise("coaching", agent, [call_id], note, patience(wait_seconds))

    @operation(ADDS, "authoring")
    async def guard_change(
        self,
        agent: str,
        change: Annotated[Words, Field(description="What the agent now does.")],
        call_id: Annotated[str | None, Field(description="The call that led to it.")] = None,
        wait_seconds: Wait = None,
    ) -> Suggestions:
        """After changing an agent, suggest one test that fails if the change is undone."""
        from agenttest_runtime.store import calls

        if call_id and (owner := (await self.runtime.stored(calls.get, call_id)).place.agent) != agent:
            raise DefinitionError(f"{call_id} is a call with {owner}, not {agent}. list_calls shows an agent's calls.")
        return await self._advise("guard", agent, [call_id] if call_id else [], change, patience(wait_seconds))

    @operation(ADDS)
    async def review_suggestions(
        self,
        agent: str,
        action: Literal["list", "accept", "accept_all", "dismiss", "undo"] = "list",
        id: Annotated[str | None, Field(description="A suggestion. With list, shows it whole.")] = None,
        test: Annotated[dict[str, Any] | None, Field(description="With accept: your edited version.")] = None,
    ) -> Suggestions:
        """List the suggested tests that are waiting, save them as tests, dismiss one, or undo a dismissal."""
        from agenttest_runtime.authoring import queue

        stored, workspace = self.runtime.stored, self.workspace
        workspace.agent_folder(agent)
        if test is not None and action != "accept":
            raise DefinitionError("`test` goes only with the action accept.")
        if action == "list":
            found = [await stored(queue.get, agent, id)] if id else await stored(queue.find, agent, "waiting")
            return _fitted(f"It is {found[0].state}." if id else f"{len(found)} waiting.", found, whole=bool(id))
        if (action == "accept_all") != (id is None):
            raise DefinitionError(
                f"{action} takes no id. Use accept." if id else f"Pass the id of the one to {action}."
            )
        if id is None:
            waiting = await stored(queue.find, agent, "waiting")
            done = [await stored(queue.accept, workspace, agent, each.id) for each in waiting]
            return _fitted(f"Saved {sum(each.state == 'accepted' for each in done)} of {len(done)}.", done)
        if action == "dismiss":
            return _fitted("Dismissed. undo brings it back.", [await stored(queue.dismiss, agent, id)])
        if action == "undo":
            return _fitted("It is waiting again.", [await stored(queue.undo, agent, id)])
        accepted = await stored(queue.accept, workspace, agent, id, test)
        if accepted.problem:
            raise DefinitionError(f"{accepted.problem} The suggestion is still waiting.")
        return _fitted(f"Saved as {accepted.test_id}.", [accepted])

    async def _advise(
        self,
        source: Source,
        agent: str,
        call_ids: list[str] | None,
        note: str,
        seconds: float | None,
        via: str | None = None,
        version: str | None = None,
    ) -> Suggestions:
        from agenttest_runtime.authoring import advice, queue
        from agenttest_runtime.authoring.target import Target
        from agenttest_runtime.runs.lease import wait_for_run
        from agenttest_runtime.store import runs

        runtime = self.runtime
        target = await asyncio.to_thread(Target.of, self.workspace, agent, via, version)
        advisor = await runtime.stored(advice.gather, runtime, target, call_ids)
        if runtime.models.name_for("author") is None:
            added = await advice.advise_by_rule(runtime, advisor, source, note)
        else:
            await self._require_approval(f"Suggest tests for {agent}", [], [source, agent, note], advisor.tokens())
            run_id = await advice.start_advising(runtime, advisor, source, note)
            await wait_for_run(runtime, run_id, seconds)
            run = await runtime.stored(runs.get, run_id)
            if run.status == "running":
                return Suggestions(summary="Still writing. Wait with get_run, then review_suggestions.", run_id=run_id)
            if (ids := (run.data or {}).get("suggestions")) is None:
                raise ModelError(f"Could not write tests. {run.note or 'The run was cancelled.'}")
            added = [each for each in await runtime.stored(queue.find, agent) if each.id in ids]
        summary = f"Added {len(added)}. Accept or dismiss them with review_suggestions."
        return _fitted(summary if added else "No new tests to suggest.", added)


def _fitted(summary: str, suggestions: list[Suggestion], *, whole: bool = False) -> Suggestions:
    """A reply that is too long loses its largest tests, and then the ends of its sentences."""
    reply, room = Suggestions(summary=summary, suggestions=suggestions), None if whole else surface().reply_bytes
    if room and size_of(reply) > room:
        reply.summary += " To see a test that is left out, list it by id."
        for each in sorted(suggestions, key=size_of, reverse=True):
            if size_of(reply) > room:
                each.test = None
        length = 200
        while size_of(reply) > room:
            for each in suggestions:
                each.name, each.reason, each.quote = shorten(each.name, length), shorten(each.reason, length), None
                each.problem = each.problem and shorten(each.problem, length)
            length = length // 2 + 1
    return reply
