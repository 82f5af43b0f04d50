"""Reading, writing and deleting definition files of any kind."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from agenttest_runtime.definitions.base import KINDS
from agenttest_runtime.definitions.reading import MAX_BYTES, require_small, validate
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.record import Record
from agenttest_sdk.operation import CHANGES, READS, Operations, operation
from agenttest_sdk.surface import Cursor, offset_of, size_of, surface

Kind = Annotated[
    str, Field(description="agent, test, suite, metric, profile, persona, validation, schedule and so on.")
]
Id = Annotated[str | None, Field(description="The file's stem. An agent has none.")]


class Written(Record):
    id: str
    path: str
    warning: str | None = None


class DefinitionView(Record):
    path: str | None = None
    definition: dict[str, Any] | None = None
    problem: str | None = Field(default=None, description="Why the file is not valid.")
    text: str | None = Field(default=None, description="The file itself, when it is not valid or is long.")
    ids: list[str] | None = Field(default=None, description="With no id: the definitions of this kind.")
    next_cursor: str | None = None


def save(workspace: Workspace, kind: str, agent: str, name: str, data: Any, overwrite: bool) -> Written:
    """Check a definition as reading its file would, and write it. It blocks."""
    require_small(data, f"This {kind}")
    definition = validate(KINDS.get(kind), data, kind).before_saving(workspace, agent, name, surface().assistant)
    path = workspace.write(definition, agent, name, overwrite=overwrite)
    return Written(id=name or agent, path=workspace.relative(path), warning=definition.warning(workspace, agent))


class DefinitionOperations(Operations):
    @operation(READS)
    async def get_definition(self, kind: Kind, agent: str, id: Id = None, cursor: Cursor = None) -> DefinitionView:
        """Read a definition file, or with no id list those of its kind. Schemas: agenttest://schemas/{kind}."""
        model, workspace, room = KINDS.get(kind), self.workspace, surface().reply_bytes
        start = offset_of(cursor)
        if id is None and model.folder != ".":
            ids = workspace.names(model, agent)
            end = start + (50 if room else len(ids))
            return DefinitionView(ids=ids[start:end], next_cursor=str(end) if end < len(ids) else None)
        path = workspace.path(model, agent, id or "")
        view = DefinitionView(path=workspace.relative(path))
        try:
            view.definition = workspace.read(model, agent, id or "").dump()
        except DefinitionError as error:
            view.problem = str(error)
        if (view.problem or (room and size_of(view) > room)) and path.stat().st_size <= MAX_BYTES:
            with workspace.readable(path).open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_BYTES)
            view.definition, view.text = None, text[start:][:room]
            while room and size_of(view) > room:
                view.text = view.text[: len(view.text) * 9 // 10]
            view.next_cursor = str(end) if (end := start + len(view.text)) < len(text) else None
        return view

    @operation(CHANGES)
    async def write_definition(
        self, kind: Kind, agent: str, definition: dict[str, Any], id: Id = None, overwrite: bool = False
    ) -> Written:
        """Save a suite or any other kind of definition, as agenttest://schemas/{kind} describes it."""
        from agenttest_runtime.definitions.workspace import slug

        if KINDS.get(kind).folder == ".":
            id = ""
        elif not (id := id or (slug(str(definition["name"])) if definition.get("name") else None)):
            raise DefinitionError(f"This {kind} needs an id, which names its file. Pass one.")
        return await asyncio.to_thread(save, self.workspace, kind, agent, id, definition, overwrite)

    @operation(CHANGES)
    async def delete_definition(self, kind: Kind, agent: str, id: Id = None) -> Written:
        """Delete one definition file. Stored results stay, and so do an agent's other files."""
        model = KINDS.get(kind)
        if id is None and model.folder != ".":
            raise DefinitionError(f"Say which {kind} to delete: pass its id.")
        return Written(id=id or agent, path=self.workspace.relative(self.workspace.delete(model, agent, id or "")))
