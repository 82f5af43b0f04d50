"""Work that an assistant may start only when the user agrees."""

from dataclasses import dataclass
from typing import Literal

from agenttest_runtime.definitions.config import Approve
from agenttest_runtime.errors import AgentTestError


@dataclass(frozen=True)
class Need:
    kind: Literal["dial", "real_tools", "load", "tokens"]
    what: str


class ApprovalNeeded(AgentTestError):
    """`plan` is what the user is asked about. `key` names exactly that work, and nothing else."""

    def __init__(self, plan: str, key: str) -> None:
        super().__init__(
            f"{plan}\nThis needs the user's approval, which an assistant cannot give. "
            f"Ask the user to run `agenttest approve {key}` in the workspace, then make the same request again."
        )
        self.plan, self.key = plan, key


def unwaived(needs: list[Need], tokens: int, settings: Approve) -> list[Need]:
    asked = [need for need in needs if getattr(settings, need.kind)]
    if settings.tokens and tokens > settings.tokens:
        asked.append(Need("tokens", f"Use about {tokens:,} model tokens."))
    return asked
