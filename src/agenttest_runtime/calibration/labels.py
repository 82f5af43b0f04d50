"""Labelled calls: one JSON object a line, each a conversation with the grades that it should get."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.definitions.reading import read_yaml
from agenttest_runtime.errors import AgentTestError, DefinitionError, shorten
from agenttest_runtime.importers.files import read_record, skipping
from agenttest_runtime.text.files import content_of, decoded, json_documents

MAX_BYTES = 100_000_000
EVA_METRICS = {
    "faithfulness": "faithfulness",
    "conversation_progression": "conversation_flow",
    "conciseness": "efficiency",
}
"""The EVA benchmark's files, each with our nearest metric. They rate from 1 to 3, and only 3 finds no fault."""
_VERDICTS = {"pass": True, "passed": True, "true": True, "fail": False, "failed": False, "false": False}
_INSTRUCTIONS = (".yaml", ".yml")


@dataclass
class Labelled:
    source: str
    call: Call | str
    """The call, or the id of a stored one."""
    metrics: dict[str, bool] = field(default_factory=dict)
    criteria: dict[str, bool] = field(default_factory=dict)
    instructions: str | None = None
    rating: str | None = None


@dataclass
class Labels:
    calls: list[Labelled] = field(default_factory=list)
    instructions: str | None = None
    notes: list[str] = field(default_factory=list)


def read_labels(paths: Sequence[Path], metric: str | None) -> Labels:
    """`metric` is the one that a bare `label` or `expected_rating` is about. A YAML file gives the agent's prompt."""
    labels, names = Labels(), Counter(path.name for path in paths)
    for path in paths:
        if path.suffix.lower() in _INSTRUCTIONS:
            agent = read_yaml(_text(path), path.name)
            parts = [agent.get(key) for key in ("prompt", "role", "instructions")] if isinstance(agent, dict) else []
            labels.instructions = "\n\n".join(str(part) for part in parts if part) or labels.instructions
            continue
        rows = list(_rows(path, str(path) if names[path.name] > 1 else path.name))
        read = [each for where, row in rows if (each := _labelled(where, row, metric or EVA_METRICS.get(path.stem)))]
        labels.calls += read
        if len(read) < len(rows):
            labels.notes.append(f"{path.name}: {len(rows) - len(read)} of {len(rows)} rows are invalid or unlabelled.")
    if not labels.calls:
        raise DefinitionError('No call has a label. Give each line "labels", like {"toxicity": "pass"}, or "criteria".')
    return labels


def _text(path: Path) -> str:
    return decoded(content_of(path, MAX_BYTES), path.name)


def _rows(path: Path, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, row in enumerate(json_documents(_text(path), path.name), 1):
        if not isinstance(row, dict):
            raise DefinitionError(f"{path.name}: entry {number} is not an object. Give one labelled call a line.")
        yield f"{name}:{number}", row


def _labelled(where: str, row: dict[str, Any], metric: str | None) -> Labelled | None:
    metrics, criteria = (_verdicts(where, row.get(key)) for key in ("labels", "criteria"))
    turns = row["conv_turns"] if isinstance(row.get("conv_turns"), list) else []
    ratings = [
        each["expected_rating"] for each in [row, *turns] if isinstance(each, dict) and "expected_rating" in each
    ]
    if row.get("invalid") is True or not (metrics or criteria or ratings or "label" in row):
        return None
    if ratings or "label" in row:
        if metric is None:
            raise DefinitionError(f"{where} does not say which metric its label is about. Pass metric.")
        if any(rating not in (1, 2, 3) for rating in ratings):
            raise DefinitionError(f"{where}: expected_rating runs from 1 to 3. Correct it, or give `label` instead.")
        metrics |= {metric: min(ratings) == 3} if ratings else _verdicts(where, {metric: row["label"]})
    call: Call | str = str(row.get("call_id"))
    if "call_id" not in row or "transcript" in row or any(isinstance(value, list) for value in row.values()):
        with skipping(where, _refuse):
            call = read_record(row)
    instructions = row.get("instructions") if isinstance(row.get("instructions"), str) else None
    return Labelled(where, call, metrics, criteria, instructions, f"rated {min(ratings)}" if ratings else None)


def _refuse(problem: AgentTestError) -> None:
    raise problem


def _verdicts(where: str, given: Any) -> dict[str, bool]:
    verdicts = {}
    for name, label in given.items() if isinstance(given, dict) else ():
        if (verdict := _VERDICTS.get(str(label).strip().casefold())) is None:
            raise DefinitionError(f"{where}: '{shorten(str(label), 40)}' is not a label. Write pass or fail.")
        verdicts[name] = verdict
    return verdicts
