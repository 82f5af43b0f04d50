"""Telling which platform an agent's export is from, and reading it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.agents import agent_script, agentforce, elevenlabs, retell, vapi
from agenttest_runtime.importers.agents.draft import Draft
from agenttest_runtime.importers.building import Entry, Unreadable, part, reading
from agenttest_runtime.importers.records import opened, parsed

_READERS = {"elevenlabs": elevenlabs, "retell": retell, "vapi": vapi, "agentforce": agentforce}


def export_in(paths: Sequence[Path]) -> tuple[str, Any]:
    """What to call the files, and the export that they hold."""
    if any(map(agentforce.is_metadata, paths)):
        return "The Agentforce planner", agentforce.gathered(paths)
    paths = [path for path in paths if path.suffix.lower() == ".agent"] or paths
    if len(paths) > 1:
        raise Unreadable(f"An agent is one export, and {len(paths)} files were named. Import them one at a time.")
    with reading(paths[0].name), opened(paths[0]) as file:
        return paths[0].name, (agent_script.export_of if paths[0].suffix.lower() == ".agent" else parsed)(file.read())


def read_agent(export: Any, agent: str, source: str) -> tuple[Entry, Draft]:
    """The definition, without its `platform`, and the draft that says where it came from and what it lacks."""
    with reading(source):
        if isinstance(export, list) and len(export) == 1:
            export = export[0]
        if not isinstance(export, dict):
            raise Unreadable("is not one agent. Export a single agent, as a JSON object.")
        export = part(export, "message", "assistant") or part(export, "assistant") or export
        for platform, reader in _READERS.items():
            if reader.matches(export):
                draft = Draft(agent, platform, export)
                reader.read(export, draft)
                return draft.definition(), draft
        raise Unreadable(
            "has no `model.provider` (Vapi), `response_engine` (Retell) or `conversation_config` (ElevenLabs); "
            f"its keys: {shorten(', '.join(export), 120) or 'none'}. Give an agent's export. "
            "For calls, use import_calls."
        )
