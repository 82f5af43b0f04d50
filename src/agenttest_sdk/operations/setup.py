"""Checking that an agent can be reached, and importing and exporting endpoints."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from agenttest_runtime.definitions.kinds.agent import Agent
from agenttest_runtime.endpoints.credentials import without_typed_credentials
from agenttest_runtime.endpoints.setup_report import SetupReport
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.record import Record
from agenttest_runtime.safety.approvals import Need
from agenttest_sdk.operation import CHANGES, REACHES_OUT, READS, Operations, operation
from agenttest_sdk.operations.definitions import save
from agenttest_sdk.surface import Cursor, offset_of, surface

Via = Annotated[str | None, Field(description="A connection's name. By default the first.")]


class ImportedEndpoint(Record):
    path: str
    via: str
    connection: dict[str, Any]
    notes: list[str] = Field(description="What is left to do.")


class ExportedEndpoint(Record):
    text: str
    next_cursor: str | None = None


class SetupOperations(Operations):
    @operation(REACHES_OUT)
    async def check_setup(
        self,
        agent: str,
        via: Via = None,
        message: Annotated[str, Field(pattern=r"\S", max_length=4000)] = "Hello",
        test: Annotated[str | None, Field(description="Use this test's variables and profile.")] = None,
        dial: Annotated[bool, Field(description="Place one real call on a phone connection.")] = False,
    ) -> SetupReport:
        """Try a connection with one message. Shows the exchange with secrets masked, and proposes the reply's path."""
        from agenttest_runtime.endpoints.checking import trial_case, try_connection

        seconds, room = (45, 2400) if surface().assistant else (180, 12_000)  # a client gives a tool about a minute
        case = await asyncio.to_thread(trial_case, self.workspace, agent, via, test, message, seconds)
        where = case.connection.destination()
        report = SetupReport(status="broken", via=case.via, destination=without_typed_credentials(where))
        async with self.runtime.scope() as scope:
            if problems := await case.connection.problems(case, scope):
                report.problem, report.blame = " ".join(problems[:3]), "test"
            elif case.abilities.dials and not dial:
                report.status = "not_dialled"
                report.notes.append("The settings allow the call, and nothing was dialled. Pass `dial` to place it.")
            else:
                needs = [Need("dial", f"Place 1 real call to {where}.")] if case.abilities.dials else []
                await self._require_approval(f"Check the setup of {agent}", needs, [case.bundle.hash, case.snapshot()])
                await try_connection(case, scope, report, room)
        return report

    @operation(CHANGES, "endpoints")
    async def import_endpoint(
        self,
        agent: str,
        paths: Annotated[
            Sequence[str | Path] | None,
            Field(description="A Postman collection and its environment, or an exported file."),
        ] = None,
        curl: Annotated[str | None, Field(max_length=200_000, description="A cURL command. It is not run.")] = None,
        via: Annotated[str, Field(description="The new connection's name.")] = "http",
        request: Annotated[str | None, Field(description="The collection's chat request, by name.")] = None,
        overwrite: bool = False,
    ) -> ImportedEndpoint:
        """Add an http connection to an agent, which is made if it is new. Credentials become {{secret.NAME}}."""
        from agenttest_runtime.endpoints.exchange import read_endpoint

        connection, notes = await asyncio.to_thread(read_endpoint, [self._path(p) for p in paths or ()], curl, request)
        exists = self.workspace.path(Agent, agent, "").is_file()
        definition = self.workspace.read(Agent, agent).dump() if exists else {}
        if via in definition.setdefault("connections", {}) and not overwrite:
            raise DefinitionError(f"{agent} already has a connection '{via}'. Pass overwrite, or another `via`.")
        definition["connections"][via] = connection
        written = await asyncio.to_thread(save, self.workspace, "agent", agent, "", definition, exists)
        notes.append("Try it with check_setup, which proposes the reply's path.")
        return ImportedEndpoint(path=written.path, via=via, connection=connection, notes=notes)

    @operation(READS, "endpoints")
    async def export_endpoint(
        self, agent: str, via: Via = None, format: Literal["postman", "curl", "json"] = "postman", cursor: Cursor = None
    ) -> ExportedEndpoint:
        """An http connection as a Postman collection, cURL commands or JSON. Secrets are named and never given."""
        from agenttest_runtime.connections.http import HttpSpec
        from agenttest_runtime.endpoints.exchange import exported

        found = self.workspace.read(Agent, agent)
        spec = found.connection(via or found.vias[0])
        if not isinstance(spec, HttpSpec):
            raise DefinitionError(f"That is a {spec.type} connection. Pass `via` to name an http one.")
        text, start, room = (
            self.runtime.secrets.mask(exported(spec, agent, format)),
            offset_of(cursor),
            surface().reply_bytes,
        )
        end = start + room // 3 if room else len(text)
        return ExportedEndpoint(text=text[start:end], next_cursor=str(end) if end < len(text) else None)
