"""An Agentforce agent's sessions, from the tables that Session Tracing fills in Data 360."""

import html
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from agenttest_runtime.conversation.call import Call, EndReason
from agenttest_runtime.errors import Fault
from agenttest_runtime.importers.api import Api
from agenttest_runtime.importers.building import CallBuilder, Entry, Unfinished, millis, moment, unknown_role
from agenttest_runtime.record import now

SQL = "/services/data/v66.0/ssot/query-sql"
PAGE = 100
POLLS, POLL_MS = 12, 10_000
SETTLED = timedelta(days=3)  # rows reach the tables minutes to days late, and some sessions never get an end

_SESSIONS = {
    "id": "Id",
    "start": "StartTimestamp",
    "end": "EndTimestamp",
    "channel": "AiAgentChannelType",
    "ending": "AiAgentSessionEndType",
}
_TURNS = {"id": "Id", "session": "AiAgentSessionId", "type": "AiAgentInteractionType", "at": "StartTimestamp"}
_MESSAGES = {
    "turn": "AiAgentInteractionId",
    "type": "AiAgentInteractionMessageType",
    "text": "ContentText",
    "at": "MessageSentTimestamp",
}
_STEPS = {"turn": "AiAgentInteractionId", "type": "AiAgentInteractionStepType"}
_ACTIONS = {
    "turn": "AiAgentInteractionId",
    "name": "Name",
    "input": "InputValueText",
    "output": "OutputValueText",
    "error": "ErrorMessageText",
    "at": "StartTimestamp",
}
_ENDINGS: dict[str, EndReason] = {
    "USER_ENDED": "caller_hangup",
    "AGENT_ENDED": "agent_hangup",
    "ESCALATED": "handed_off",
    "TRANSFERRED": "handed_off",
    "TIMEOUT": "idle_timeout",
}
_OWNER_ID = re.compile(r"_(?:16j|179)[A-Za-z0-9]{12}$")  # a planner's or topic's own action has its id appended


async def sessions(
    api: Api, names: list[str], since: datetime | None, until: datetime | None
) -> AsyncIterator[list[Entry]]:
    """Those in which an agent with one of these names or planner ids took part, newest first, with their turns."""
    ours = " OR ".join(_among(field, names) for field in ("AiAgentApiName", "ParticipantId"))
    where = (
        f'ssot__Id__c IN (SELECT ssot__AiAgentSessionId__c FROM "ssot__AiAgentSessionParticipant__dlm" WHERE {ours})'
    )
    for sign, bound in ((">=", since), ("<=", until)):
        if bound:
            where += f" AND ssot__StartTimestamp__c {sign} '{bound.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.000Z'"
    offset = 0
    while True:
        paging = f" ORDER BY ssot__StartTimestamp__c DESC, ssot__Id__c LIMIT {PAGE} OFFSET {offset}"
        if page := await _select(api, "Session", _SESSIONS, where + paging):
            yield await _with_turns(api, page)
        if len(page) < PAGE:
            return
        offset += PAGE


async def _with_turns(api: Api, page: list[Entry]) -> list[Entry]:
    where = _among("AiAgentSessionId", (each["id"] for each in page))
    turns = await _select(api, "Interaction", _TURNS, where)
    where = f'ssot__AiAgentInteractionId__c IN (SELECT ssot__Id__c FROM "ssot__AiAgentInteraction__dlm" WHERE {where})'
    for key, table, columns, more in (
        ("messages", "InteractionMessage", _MESSAGES, ""),
        ("steps", "InteractionStep", _STEPS, ""),  # without their text, which holds each whole prompt
        ("actions", "InteractionStep", _ACTIONS, " AND ssot__AiAgentInteractionStepType__c = 'ACTION_STEP'"),
    ):
        found = _grouped(await _select(api, table, columns, where + more), "turn")
        for turn in turns:
            turn[key] = found[turn["id"]]
    by_session = _grouped(turns, "session")
    return [each | {"turns": by_session[each["id"]]} for each in page]


def _grouped(rows: list[Entry], key: str) -> defaultdict[str, list[Entry]]:
    """Each group is in order of time. A row with no time comes first."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: moment(row.get("at") or 0)):
        groups[row[key]].append(row)
    return groups


def _among(field: str, values: Iterable[str]) -> str:
    quoted = ("'{}'".format(value.replace("'", "''")) for value in values)
    return f"ssot__{field}__c IN ({', '.join(quoted)})"


async def _select(api: Api, table: str, columns: dict[str, str], where: str) -> list[Entry]:
    fields = ", ".join(f"ssot__{field}__c" for field in columns.values())
    first = (await api.post(SQL, {"sql": f'SELECT {fields} FROM "ssot__AiAgent{table}__dlm" WHERE {where}'})).json()
    status, rows = first["status"], first.get("data") or []
    query = f"{SQL}/{quote(status['queryId'], safe='%')}"
    for _ in range(POLLS):
        if status["completionStatus"].upper().replace("_", "") in ("RESULTSPRODUCED", "FINISHED"):
            break
        answer = (await api.get(query, {"waitTimeMs": POLL_MS})).json()
        status = answer.get("status", answer)  # Salesforce's own clients differ on where it is
    else:
        raise Fault("line", "Salesforce did not finish a query for sessions. Try again later.")
    while left := max(0, status["rowCount"] - len(rows)):
        asked = {"offset": len(rows), "rowLimit": left, "omitSchema": "true"}
        if not (more := (await api.get(f"{query}/rows", asked)).json()["data"]):
            raise Fault("line", "Salesforce sent fewer rows than it counted. Try again later.")
        rows += more
    return [dict(zip(columns, map(_plain, row), strict=True)) for row in rows]


def _plain(value: object) -> object:
    return None if value == "NOT_SET" else html.unescape(value) if isinstance(value, str) else value


def read(record: Entry) -> Call:
    started = moment(record["start"])
    turns = [turn for turn in record["turns"] if turn["type"] != "SESSION_END"]
    ended = len(turns) < len(record["turns"])
    whole = ended and all(map(_has_arrived, turns))
    if not whole and now() - started < SETTLED:
        raise Unfinished("processing")

    def since_start(at: str | None) -> int | None:
        return millis((moment(at) - started).total_seconds()) if at else None

    builder = CallBuilder(
        external_id=f"agentforce:{record['id']}",
        channel="audio" if "voice" in (record["channel"] or "").lower() else "chat",
        started_at=started,
        duration_ms=since_start(record["end"]),
        end_reason=_ENDINGS.get((record["ending"] or "").upper(), "unknown"),
        end_detail=record["ending"],
    )
    for turn in turns:
        said: dict[str, list[str]] = {"Input": [], "Output": []}
        for message in turn["messages"]:
            if message["type"] not in said:
                raise unknown_role(message["type"])
            said[message["type"]].append(message["text"])
        for text in said["Input"]:
            builder.says("caller", text)
        for action in turn["actions"]:
            made = {"name": _OWNER_ID.sub("", action["name"]), "arguments": action["input"] or {}}
            builder.calls(made, id(action), since_start(action["at"]))
            error = None if action["error"] == "None" else action["error"]
            builder.returns(id(action), error or action["output"], failed=bool(error))
        for text in said["Output"]:
            builder.says("agent", text)
    builder.note(platform="agentforce")
    return builder.finish(lists_tools=whole)


def _has_arrived(turn: Entry) -> bool:
    """A turn has words, and the agent takes at least one step on what a caller says."""
    asked = any(message["type"] == "Input" for message in turn["messages"])
    return bool(turn["steps"] if asked else turn["messages"])
