"""Importing calls and agents."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.definitions.kinds.agent import Agent, Platform
from agenttest_runtime.errors import AgentTestError, DefinitionError
from agenttest_runtime.folders import files_under
from agenttest_runtime.record import Record
from agenttest_sdk.operation import REACHES_OUT, Effects, Operations, operation
from agenttest_sdk.operations.definitions import save
from agenttest_sdk.surface import one_page, patience, size_of, surface

PROBLEMS_SHOWN = 8
_FROM_AN_EXPORT = ("prompt", "greeting", "tools")


class ImportedCall(Record):
    call_id: str
    source: str
    new: bool


class ImportedCalls(Record):
    imported: int
    already_there: int
    skipped: int = Field(description="Files and records that could not be read.")
    problems: list[str] = []
    next_step: str | None = None
    calls: list[ImportedCall] = []


class ImportedAgent(Record):
    agent: str
    path: str
    platform: str
    tools: list[str]
    secrets: dict[str, list[str]] = Field(description="The secrets that it refers to, as [secrets] should list them.")
    next_step: str
    not_carried_over: list[str] = []


class ImportOperations(Operations):
    @operation(Effects(destructive=True, open_world=True))
    async def import_agent(
        self,
        agent: str,
        paths: Annotated[
            Sequence[str | Path] | None, Field(description="Its export; for Agentforce, metadata files or folders.")
        ] = None,
        platform: Literal["vapi", "retell", "elevenlabs", "agentforce"] | None = None,
        agent_id: Annotated[
            str | None, Field(description="Its id on the platform. With no paths, it is fetched.")
        ] = None,
        base_url: str | None = None,
        secret: Annotated[
            str | None, Field(pattern=r"^[A-Z0-9_]{1,64}$", description="The API key's name, never its value.")
        ] = None,
        overwrite: bool = False,
    ) -> ImportedAgent:
        """Save a platform's agent here: prompt, greeting and tools, with what did not carry over.
        Keys become secret references. Overwriting keeps its connections."""
        from agenttest_runtime.importers.agents.exports import export_in, read_agent
        from agenttest_runtime.importers.platforms.base import connected

        exists = self.workspace.path(Agent, agent, "").exists()
        if exists and not overwrite:
            raise DefinitionError(
                f"The agent {agent} already exists. Pass overwrite to update it, or use another name."
            )
        old = self.workspace.read(Agent, agent).dump() if exists else {}
        given = {"name": platform, "agent_id": agent_id, "base_url": base_url, "secret": secret}
        where = {key: value for key, value in given.items() if value}
        if paths is not None:
            source, export = await asyncio.to_thread(lambda: export_in(self._exports_in(paths)))
        elif (home := _platform(old, where)).keys() >= {"name", "agent_id"}:
            async with connected(self.runtime, Platform(**home)) as client:
                with client.understanding():
                    source, export = f"{client.title}'s agent", await client.agent(home["agent_id"])
        else:
            raise DefinitionError("Name the agent's export, or give its platform and agent_id.")
        definition, draft = await asyncio.to_thread(read_agent, export, agent, source)
        if platform not in (None, draft.platform):
            raise DefinitionError(f"{source} is from {draft.platform}, not {platform}. Leave platform out.")
        known = {"name": draft.platform} | ({"agent_id": draft.agent_id} if draft.agent_id else {})
        unwritten = not draft.has_prompt and not old.get("prompt")
        if not draft.has_prompt:
            definition["prompt"] = old.get("prompt") or definition["prompt"]
        kept = {key: value for key, value in old.items() if key not in _FROM_AN_EXPORT}
        definition = kept | definition | {"platform": _platform(old, known | where)}
        written = await asyncio.to_thread(save, self.workspace, "agent", agent, "", definition, overwrite)
        secrets = {name: hosts for name, hosts in draft.keys.hosts.items() if hosts}
        first = f"The export has no prompt: write it into {written.path} first. "
        keys = " Before call_for_real, set each secret as AGENTTEST_SECRET_<NAME> and list it under [secrets]."
        result = ImportedAgent(
            agent=agent,
            path=written.path,
            platform=draft.platform,
            tools=[tool["name"] for tool in definition.get("tools", ())],
            secrets=secrets,
            next_step=first * unwritten + "Add tests with generate_tests or write_test." + keys * bool(secrets),
        )
        result.not_carried_over = _as_many_as_fit(draft.left_out, result)
        return result

    @operation(REACHES_OUT)
    async def import_calls(
        self,
        agent: str,
        paths: Annotated[
            Sequence[str | Path] | None, Field(description="Files or folders. Without: fetch from its `platform`.")
        ] = None,
        since: Annotated[datetime | None, Field(description="From the platform: no earlier calls.")] = None,
        limit: Annotated[int, Field(ge=1, le=100_000, description="From the platform: the newest this many.")] = 100,
        agent_speaker: Annotated[str | None, Field(description="The agent's label in a transcript.")] = None,
        agent_channel: Annotated[int | None, Field(ge=0, description="Its channel in a recording.")] = None,
        transcribe: bool = True,
    ) -> ImportedCalls:
        """Store and score finished conversations, once each: Vapi, Retell, ElevenLabs and LiveKit exports,
        OpenAI and Anthropic messages, OTLP traces, labelled text, recordings."""
        from agenttest_runtime.analysis.job import FileJob
        from agenttest_runtime.importers.building import moment
        from agenttest_runtime.importers.keeping import CallImport
        from agenttest_runtime.importers.recordings import recordings_among

        platform = self.workspace.read(Agent, agent).platform
        job = await asyncio.to_thread(CallImport, self.runtime, agent, patience(None))
        if paths is not None:
            files = await asyncio.to_thread(self._exports_in, paths)
            recordings = await asyncio.to_thread(recordings_among, files, agent_speaker)
            transcripts = {path: str(self._path(beside)) for path, beside in recordings.items() if beside}
            taken = {*recordings, *map(Path, transcripts.values())}
            await job.from_files([path for path in files if path not in taken], agent_speaker)
            speech = self.workspace.config.speech.dump() if transcribe else None
            how = FileJob(path="", speech=speech, agent_channel=agent_channel, agent_speaker=agent_speaker)
            which = (
                {"path": str(path), "source": path.name, "transcript": transcripts.get(path)} for path in recordings
            )
            await job.from_recordings([FileJob(**how.model_dump(exclude={"call_id"}) | each) for each in which])
        elif platform and platform.agent_id:
            await job.from_platform(platform, since and moment(since), limit)
        else:
            raise DefinitionError(f"Name the files to import, or give {agent} a `platform` with its agent_id.")
        shown = job.problems[:PROBLEMS_SHOWN] if surface().assistant or not job.kept else job.problems
        if job.problems and not job.kept:
            more = len(job.problems) - len(shown)
            raise AgentTestError("\n".join([*shown, f"And {more:,} more."] if more else shown))
        new = sum(new for _, _, new in job.kept)
        result = ImportedCalls(
            imported=new, already_there=len(job.kept) - new, skipped=len(job.problems), problems=shown
        )
        if job.cut_short:
            result.next_step = "There is more. Call import_calls again with the same arguments to go on."
        elif job.unfinished:
            result.next_step = f"Calls that have not ended yet: {job.unfinished}. Import again later."
        rows = (ImportedCall(call_id=call_id, source=source, new=new) for call_id, source, new in job.kept)
        result.calls, more = one_page(rows, beside=result)
        if more and not result.next_step:
            result.next_step = "list_calls gives the rest."
        return result

    def _exports_in(self, paths: Sequence[str | Path]) -> list[Path]:
        """The files that were named, and those in the folders that were."""
        found: list[Path] = []
        for path in map(self._path, paths):
            found += map(self._path, filter(Path.is_file, sorted(files_under(path)))) if path.is_dir() else [path]
        if not found:
            raise DefinitionError("There are no files to import. Name at least one.")
        return list(dict.fromkeys(found))


def _platform(old: dict[str, Any], given: dict[str, str]) -> dict[str, str]:
    """What is given about where an agent lives, over what its file said of the same platform."""
    before = old.get("platform") or {}
    return before | given if given.get("name") in (None, before.get("name")) else given


def _as_many_as_fit(sentences: list[str], beside: Record) -> list[str]:
    room = surface().reply_bytes
    sizes = accumulate((len(sentence.encode()) + 8 for sentence in sentences), initial=size_of(beside))
    count = sum(size < room for size in islice(sizes, 1, None)) if room else len(sentences)
    return sentences[:count] + [f"And {len(sentences) - count} more."] * (count < len(sentences))
