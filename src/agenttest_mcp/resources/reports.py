"""Reports and recordings, with sensitive values masked and muted."""

from typing import Any

from mcp.server import MCPServer

from agenttest_mcp.resources import explained
from agenttest_sdk.client import AsyncAgentTest
from agenttest_sdk.operations.reports import Format

_TYPES: dict[Format, str] = {"markdown": "text/markdown", "html": "text/html", "junit": "text/xml", "csv": "text/csv"}


def add_resources(server: MCPServer, client: AsyncAgentTest) -> None:
    def add(form: Format) -> None:
        about = "A run's report, by its id" + (", or an agent's go-live assessment" * (form in ("markdown", "html")))
        address = f"agenttest://reports/{{subject}}/{form}"

        @server.resource(address, name=f"{form}_report", description=f"{about}.", mime_type=_TYPES[form])
        async def report(subject: str) -> str:
            with explained():
                return (await client.make_report(subject, form)).content or ""

    for form in _TYPES:
        add(form)

    @server.resource("agenttest://calls/{call_id}/recording", mime_type="audio/mpeg")
    async def recording(call_id: str) -> bytes:
        """A call's sound: the caller on the left and the agent on the right."""

        def read(database: Any) -> bytes:
            from agenttest_runtime.reports.shown import shown
            from agenttest_runtime.reports.sound import playable
            from agenttest_runtime.store import calls

            return playable(client.workspace, shown(calls.get(database, call_id)), "mp3")

        with explained():
            return await client.runtime.stored(read)
