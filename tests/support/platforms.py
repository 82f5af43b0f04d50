"""Local servers with the paths, parameters, paging and errors that each platform publishes for its API."""

import re
from datetime import datetime

from starlette.responses import JSONResponse

KEY = "k3y-for-the-platform"


def refuse(status, message, **headers):
    return JSONResponse({"message": message}, status, {name.replace("_", "-"): v for name, v in headers.items()})


class Server:
    """`faults` are answers, or None for the usual one, that come before the usual ones. `things` are found by path."""

    header, prefix = "authorization", "Bearer "

    def __init__(self):
        self.calls, self.things, self.faults, self.requests = [], {}, [], []

    def handle(self, body, request):
        path, query = request.url.path, dict(request.query_params)
        self.requests.append((path, query))
        if request.headers.get(self.header) != self.prefix + KEY:
            return refuse(401, f"Invalid key: {request.headers.get(self.header)}")
        if self.faults and (fault := self.faults.pop(0)):
            return fault
        answer = self.things.get(path) or self.answer(request.method, path, query, body)
        return refuse(404, "Not Found") if answer is None else answer


class Vapi(Server):
    def answer(self, method, path, query, body):
        if (method, path) != ("GET", "/call"):
            return next((call for call in self.calls if path == f"/call/{call['id']}"), None)
        limit = int(query.get("limit", 100))
        if query.keys() - {"assistantId", "limit", "createdAtLe", "createdAtGe"} or limit > 1000:
            return refuse(400, "Bad Request")
        first, last = query.get("createdAtGe", "2000-01-01T00:00Z"), query.get("createdAtLe", "2100-01-01T00:00Z")
        time = datetime.fromisoformat
        calls = [call for call in self.calls if time(first) <= time(call["createdAt"]) <= time(last)]
        calls = [call for call in calls if call["assistantId"] == query.get("assistantId", call["assistantId"])]
        return sorted(calls, key=lambda call: call["createdAt"], reverse=True)[:limit]


class Retell(Server):
    def answer(self, method, path, query, body):
        if (method, path) != ("POST", "/v3/list-calls"):
            return next((call for call in self.calls if path == f"/v2/get-call/{call['call_id']}"), None)
        criteria = body["filter_criteria"]
        since = criteria.get("start_timestamp", {"type": "number", "op": "ge", "value": 0})
        if (since["type"], since["op"]) != ("number", "ge") or body["limit"] > 1000:
            return refuse(400, "Invalid request format")
        agents = [agent["agent_id"] for agent in criteria["agent"]]
        calls = [c for c in self.calls if c["agent_id"] in agents and c["start_timestamp"] >= since["value"]]
        calls.sort(key=lambda call: call["start_timestamp"], reverse=body["sort_order"] == "descending")
        start = int(body.get("pagination_key", "k0")[1:])
        end = start + body["limit"]
        items = [{k: v for k, v in call.items() if "transcript" not in k} for call in calls[start:end]]
        return {"items": items, "has_more": end < len(calls), "pagination_key": f"k{end}"}


class ElevenLabs(Server):
    header, prefix = "xi-api-key", ""

    def answer(self, method, path, query, body):
        if (method, path) != ("GET", "/v1/convai/conversations"):
            return next((c for c in self.calls if path == f"/v1/convai/conversations/{c['conversation_id']}"), None)
        if (size := int(query.get("page_size", 30))) > 100:
            return JSONResponse({"detail": [{"loc": ["query", "page_size"], "msg": "too large"}]}, 422)
        rows = [
            {key: call[key] for key in ("conversation_id", "agent_id", "status")} | {"start_time_unix_secs": at}
            for call in self.calls
            if (at := call["metadata"]["start_time_unix_secs"]) > int(query.get("call_start_after_unix", 0))
            and call["agent_id"] == query["agent_id"]
        ]
        rows.sort(key=lambda row: -row["start_time_unix_secs"])
        start = int(query.get("cursor", "k0")[1:])
        more = start + size < len(rows)
        return {
            "conversations": rows[start:][:size],
            "has_more": more,
            "next_cursor": f"k{start + size}" if more else None,
        }


class Salesforce(Server):
    """`things` also holds each table's rows. A page has two records."""

    def answer(self, method, path, query, body):
        root = "/services/data/v65.0/query"
        if path == root:
            soql = re.fullmatch(r"SELECT (.+) FROM (\w+)(?: WHERE (\w+) IN \((.+)\))?", query["q"])
            fields, table, field, among = soql.groups()
            if field and not re.fullmatch(r"'\w{18}'(, '\w{18}')*", among):
                return JSONResponse(
                    [{"message": "invalid ID field", "errorCode": "INVALID_QUERY_FILTER_OPERATOR"}], 400
                )
            rows = [row for row in self.things[table] if not field or f"'{row[field]}'" in among]
            self._rest = [{name: row.get(name) for name in fields.split(", ")} for row in rows]
        elif path != f"{root}/01g-{len(self._rest)}":
            return None
        page, self._rest = self._rest[:2], self._rest[2:]
        more = {"nextRecordsUrl": f"{root}/01g-{len(self._rest)}"} if self._rest else {}
        return {"done": not self._rest, "records": page, **more}


SERVERS = {"vapi": Vapi, "retell": Retell, "elevenlabs": ElevenLabs, "agentforce": Salesforce}
