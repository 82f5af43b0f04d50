"""Who may use a shared server."""

import hmac
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from agenttest_runtime.errors import DefinitionError, NotAllowedError
from agenttest_sdk.operation import Effects

FULL, READ_ONLY = "AGENTTEST_TOKEN", "AGENTTEST_READ_TOKEN"

Rights = Literal["full", "read"]


@dataclass
class Tokens:
    """With no tokens, everyone who can reach the server has full rights."""

    rights: dict[str, Rights] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> Tokens:
        full, read = (
            {each.strip() for each in os.environ.get(name, "").split(",")} - {""} for name in (FULL, READ_ONLY)
        )
        if full & read:
            raise DefinitionError(f"One token is in both {FULL} and {READ_ONLY}. Keep it in one.")
        rights: dict[str, Rights] = dict.fromkeys(full, "full")
        return cls(rights | dict.fromkeys(read, "read"))

    def rights_of(self, headers: Mapping[str, str] | None) -> Rights | None:
        if not self.rights:
            return "full"
        scheme, _, given = (headers or {}).get("authorization", "").partition(" ")
        matches = [
            rights for token, rights in self.rights.items() if hmac.compare_digest(token.encode(), given.encode())
        ]
        return matches[0] if matches and scheme.lower() == "bearer" else None

    def permit(self, headers: Mapping[str, str] | None, effects: Effects) -> None:
        if self.rights_of(headers) not in (("full", "read") if effects.read_only else ("full",)):
            raise NotAllowedError("This token is read-only, so it cannot run or change anything. Use a full token.")
