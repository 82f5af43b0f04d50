"""Skills: Markdown instructions that the agent loads by name, worded for a call or for a chat."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from agenttest_runtime.definitions.reading import read_yaml
from agenttest_runtime.errors import shorten

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_SECTION = re.compile(r"^(?=##? )", re.MULTILINE)
_WORDING = re.compile(r"##? +(call|chat)[ \t]*(?:\n|\Z)", re.IGNORECASE)


@dataclass
class Skill:
    description: str
    instructions: str


def read_skills(files: dict[str, str], *, on_call: bool) -> dict[str, Skill]:
    """A `## Call` or `## Chat` section is kept only on its channel. A skill with only the other one is left out."""
    skills = {}
    for source, text in files.items():
        path, front = PurePosixPath(source), _FRONT_MATTER.match(text)
        fields = read_yaml(front[1].replace("---", "", 1), source) if front else None
        fields = fields if isinstance(fields, dict) else {}
        kept, channels = [], set()
        for section in _SECTION.split(text[front.end() if front else 0 :]):
            if not (wording := _WORDING.match(section)):
                kept.append(section)
                continue
            channels.add(is_call := wording[1].lower() == "call")
            if is_call == on_call:
                kept.append(section[wording.end() :])
        instructions = "".join(kept).strip()
        if instructions and (not channels or on_call in channels):
            name = fields.get("name") or (path.parent.name if path.stem.upper() == "SKILL" else path.stem)
            description = fields.get("description") or instructions.partition("\n")[0].lstrip("# ")
            skills[str(name)] = Skill(shorten(str(description), 400), instructions)
    return skills
