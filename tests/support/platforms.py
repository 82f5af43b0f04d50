"""Vapi, Retell and ElevenLabs on loopback, as the descriptions that docs/importing.md lists have them."""

from datetime import datetime
from http import HTTPStatus

from tests.support.vendor_server import (
    Refusal,
    VendorServer,
    answers,
    cursor_at,
    moment,
    one_of,
    position_of,
    text,
    whole,
)

KEY = "k3y-for-the-platform"


class Platform(VendorServer):
    """`things` are agents and tools, by path. `deleted` are the ids of calls that are gone once they are listed."""

    header, prefix = "authorization", "Bearer "

    def __init__(self):
        super().__init__()
        self.calls, self.things, self.deleted = [], {}, set()

    def admit(self, headers):
        if headers.get(self.header) != self.prefix + KEY:
            raise Refusal(401, f"Invalid key: {headers.get(self.header)}")

    def thing(self, missing=404):
        if self.request.url.path not in self.things:
            raise Refusal(missing, "There is no such thing.")
        return self.things[self.request.url.path]

    def call(self, key, wanted, missing=404):
        for call in self.calls:
            if call[key] == wanted and wanted not in self.deleted:
                return call
        raise Refusal(missing, "There is no such call.")


class Vapi(Platform):
    """Its description gives neither its errors nor the order of a listing."""

    def error_body(self, status, message):
        return {"message": message, "error": HTTPStatus(status).phrase, "statusCode": status}

    @answers("GET /call", assistantId=text, limit=whole(0, 1000), createdAtGe=moment, createdAtLe=moment)
    def list_calls(self, asked):
        first, last = asked.get("createdAtGe", "2000-01-01T00:00Z"), asked.get("createdAtLe", "2100-01-01T00:00Z")
        time = datetime.fromisoformat
        calls = [call for call in self.calls if time(first) <= time(call["createdAt"]) <= time(last)]
        calls = [call for call in calls if call["assistantId"] == asked.get("assistantId", call["assistantId"])]
        return sorted(calls, key=lambda call: call["createdAt"], reverse=True)[: int(asked.get("limit", 100))]

    @answers("GET /call/{id}")
    def get_call(self, asked, call_id):
        return self.call("id", call_id)

    @answers("GET /(?:assistant|squad|tool)/{id}")
    def get_thing(self, asked, _):
        return self.thing()


class Retell(Platform):
    def error_body(self, status, message):
        return {"status": "error", "message": message}

    @answers(
        "POST /v3/list-calls",
        filter_criteria=lambda criteria: isinstance(criteria, dict),
        sort_order=one_of("ascending", "descending"),
        limit=lambda limit: 0 <= limit <= 1000,
        pagination_key=text,
    )
    def list_calls(self, asked):
        criteria = asked.get("filter_criteria", {})
        rules = {
            "agent": lambda agents: all(text(agent["agent_id"]) for agent in agents),
            "start_timestamp": lambda bound: (bound["type"], bound["op"]) == ("number", "ge") and bound["value"] >= 0,
        }
        self.check(criteria, rules)
        agents = [agent["agent_id"] for agent in criteria.get("agent", ())]
        since = criteria.get("start_timestamp", {"value": 0})["value"]
        calls = [c for c in self.calls if (not agents or c["agent_id"] in agents) and c["start_timestamp"] >= since]
        calls.sort(key=lambda call: call["start_timestamp"], reverse=asked.get("sort_order") != "ascending")
        start = position_of(asked.get("pagination_key"))
        end = start + asked.get("limit", 50)
        items = [{k: v for k, v in call.items() if "transcript" not in k} for call in calls[start:end]]
        more = end < len(calls)
        return {"items": items, "has_more": more, **({"pagination_key": cursor_at(end)} if more else {})}

    @answers("GET /v2/get-call/{id}")
    def get_call(self, asked, call_id):
        return self.call("call_id", call_id, missing=422)

    @answers("GET /get-(?:agent|retell-llm)/{id}", version=whole())
    def get_agent_or_llm(self, asked, _):
        return self.thing(missing=422)

    @answers("GET /get-conversation-flow/{id}", version=whole())
    def get_flow(self, asked, _):
        return self.thing()


class ElevenLabs(Platform):
    header, prefix = "xi-api-key", ""
    invalid = 422

    def error_body(self, status, message):
        if status == self.invalid:
            return {"detail": [{"loc": ["query"], "msg": message, "type": "value_error"}]}
        code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status, HTTPStatus(status).name.lower())
        return {"detail": {"type": "error", "code": code, "message": message, "status": code, "request_id": "7" * 32}}

    @answers(
        "GET /v1/convai/conversations",
        agent_id=text,
        cursor=text,
        page_size=whole(1, 100),
        call_start_after_unix=whole(),
    )
    def list_calls(self, asked):
        rows = [
            {key: call[key] for key in ("conversation_id", "agent_id", "status")} | {"start_time_unix_secs": at}
            for call in self.calls
            if (at := call["metadata"]["start_time_unix_secs"]) > int(asked.get("call_start_after_unix", 0))
            and call["agent_id"] == asked.get("agent_id", call["agent_id"])
        ]
        rows.sort(key=lambda row: -row["start_time_unix_secs"])
        start = position_of(asked.get("cursor"))
        end = start + int(asked.get("page_size", 30))
        more = end < len(rows)
        return {"conversations": rows[start:end], "has_more": more, "next_cursor": cursor_at(end) if more else None}

    @answers("GET /v1/convai/conversations/{id}")
    def get_call(self, asked, call_id):
        return self.call("conversation_id", call_id)

    @answers("GET /v1/convai/(?:agents|tools)/{id}")
    def get_thing(self, asked, _):
        return self.thing()
