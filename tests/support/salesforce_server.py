"""Salesforce's Tooling and Data 360 APIs on loopback, as the descriptions that docs/importing.md lists have them."""

import html
import re
import sqlite3

from tests.support.platforms import Platform
from tests.support.vendor_server import Refusal, answers, one_of, text, whole

ROOT = "/services/data/v66.0/tooling/query"
BATCH = 2
LONGEST_URI = 16_384
FIELDS = {
    "GenAiPlannerDefinition": "Id DeveloperName MasterLabel Description PlannerType",
    "GenAiPlannerFunctionDef": "Id PlannerId Plugin",
    "GenAiPluginDefinition": "Id DeveloperName LocalDeveloperName MasterLabel Description Scope PlannerId",
    "GenAiPluginInstructionDef": "Id GenAiPluginDefinitionId DeveloperName MasterLabel Description SortOrder",
    "GenAiPluginFunctionDef": "Id PluginId Function",
    "GenAiFunctionDefinition": "Id DeveloperName LocalDeveloperName MasterLabel Description PluginId PlannerId",
}
SQL = "/services/data/v66.0/ssot/query-sql"
TRACING = {
    "Session": "Id StartTimestamp EndTimestamp AiAgentChannelType AiAgentSessionEndType",
    "SessionParticipant": "AiAgentSessionId AiAgentApiName ParticipantId",
    "Interaction": "Id AiAgentSessionId AiAgentInteractionType StartTimestamp",
    "InteractionMessage": "AiAgentInteractionId AiAgentInteractionMessageType ContentText MessageSentTimestamp",
    "InteractionStep": "AiAgentInteractionId AiAgentInteractionStepType StartTimestamp Name InputValueText "
    "OutputValueText ErrorMessageText",
}
UNFILTERABLE = ("Description", "Scope")


class Salesforce(Platform):
    """`things` holds each table's rows. A batch is small, as any may be."""

    def __init__(self):
        super().__init__()
        self._results, self.rows_a_reply = [], BATCH
        self.traces = sqlite3.connect(":memory:", check_same_thread=False)
        for table, fields in TRACING.items():
            columns = ", ".join(f"ssot__{field}__c" for field in fields.split())
            self.traces.execute(f"CREATE TABLE ssot__AiAgent{table}__dlm ({columns})")

    def trace(self, table, *values):
        """Add a row. Text is escaped as HTML, and a field that is left out holds NOT_SET."""
        row = [value and html.escape(value) for value in values]
        row += ["NOT_SET"] * (len(TRACING[table].split()) - len(row))
        self.traces.execute(f"INSERT INTO ssot__AiAgent{table}__dlm VALUES ({', '.join('?' * len(row))})", row)

    def error_body(self, status, message):
        code, _, words = message.rpartition(" | ")
        return [{"message": words, "errorCode": code or {401: "INVALID_SESSION_ID"}.get(status, "NOT_FOUND")}]

    def rate_limited(self, until):
        return self.error(403, f"REQUEST_LIMIT_EXCEEDED | {'This org has made too many requests. ' * 10}")

    @answers(f"GET {ROOT}/?", q=text)
    def query(self, asked):
        if len(str(self.request.url)) > LONGEST_URI:
            raise Refusal(414, "URI_TOO_LONG | The URI is too long.")
        soql = re.fullmatch(r"SELECT (.+) FROM (\w+)(?: WHERE (\w+) IN \(('\w+'(?:, ?'\w+')*)\))?", asked.get("q", ""))
        if not soql:
            raise Refusal(400, "MALFORMED_QUERY | The query cannot be parsed.")
        fields, table, field, among = re.split(", ?", soql[1]), soql[2], soql[3], re.findall(r"\w+", soql[4] or "")
        if table not in FIELDS:
            raise Refusal(400, f"INVALID_TYPE | There is no object {table}.")
        if {*fields, field or "Id"} - {*FIELDS[table].split()} or field in UNFILTERABLE:
            raise Refusal(400, f"INVALID_FIELD | {table} has no such field, or it cannot be filtered.")
        length = 15 if field and field.endswith("Id") else None
        if length and any(len(value) not in (15, 18) for value in among):
            raise Refusal(400, "INVALID_QUERY_FILTER_OPERATOR | That is not an id.")
        among = {value[:length] for value in among}
        rows = [row for row in self.things.get(table, ()) if not field or row.get(field, "")[:length] in among]
        self._results.append([{"attributes": {"type": table}} | {n: row.get(n) for n in fields} for row in rows])
        return self.more({}, len(self._results) - 1, 0)

    @answers(rf"GET {ROOT}/01g(\d+)-(\d+)")
    def more(self, asked, locator, start):
        records, end = self._results[int(locator)], int(start) + BATCH
        onward = {"nextRecordsUrl": f"{ROOT}/01g{locator}-{end}"} if end < len(records) else {}
        return {"totalSize": len(records), "done": not onward, "records": records[int(start) : end], **onward}

    @answers(f"POST {SQL}", sql=text)
    def submit(self, asked):
        """Every other query is still running when it is answered."""
        try:
            self._results.append(self.traces.execute(asked["sql"]).fetchall())
        except sqlite3.Error as error:
            raise Refusal(400, f"BAD_REQUEST | {error}") from None
        number = len(self._results) - 1
        if number % 2:
            return {"status": {"queryId": f"q%3D{number}", "completionStatus": "Running", "rowCount": 0}}
        return {"data": self._results[number][: self.rows_a_reply], "status": self.status({}, number)}

    @answers(rf"GET {SQL}/q=(\d+)", waitTimeMs=whole(0, 10_000))
    def status(self, asked, number):
        count = len(self._results[int(number)])
        return {"queryId": f"q%3D{number}", "completionStatus": "ResultsProduced", "rowCount": count}

    @answers(rf"GET {SQL}/q=(\d+)/rows", offset=whole(), rowLimit=whole(1), omitSchema=one_of("true", "false"))
    def rows(self, asked, number):
        if not (rest := self._results[int(number)][int(asked["offset"]) :]):
            raise Refusal(400, "BAD_REQUEST | Request out of range.")
        return {"data": rest[: min(self.rows_a_reply, int(asked["rowLimit"]))]}
