"""Salesforce's Tooling API on loopback, as the descriptions that docs/importing.md lists have it."""

import re

from tests.support.platforms import Platform
from tests.support.vendor_server import Refusal, answers, text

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
UNFILTERABLE = ("Description", "Scope")


class Salesforce(Platform):
    """`things` holds each table's rows. A batch is small, as any may be."""

    def __init__(self):
        super().__init__()
        self._results = []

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
