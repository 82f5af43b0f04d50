"""Whether a stored result still speaks for its test.

A result's stamp is its test's hash, then the kind, name and hash of each other definition that shaped it, with slashes
between, which no name holds.
"""

from agenttest_runtime.definitions.base import KINDS, content_hash
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import AgentTestError

Used = tuple[str, str]
"""A definition's kind and name."""

_NO_EFFECT = {"name", "description", "tests", "tags", "metrics"}  # of a suite, on one test's verdict


def split(stamp: str) -> tuple[str, str]:
    """The test's hash, and the part about the others."""
    test_hash, _, others = stamp.partition("/")
    return test_hash, others


class Stamps:
    """An agent's definitions as they are now. Each is read once."""

    def __init__(self, workspace: Workspace, agent: str) -> None:
        self._workspace, self._agent = workspace, agent
        self._hashes: dict[Used, str] = {}

    def make(self, test_hash: str, used: list[Used]) -> str:
        parts = ("/".join((*each, found)) for each in dict.fromkeys(used) if (found := self._hash(each)))
        return "/".join([test_hash, *parts])

    def hold(self, others: str) -> bool:
        """Whether they are as they were."""
        parts = others.split("/") if others else []
        return all(self._hash((parts[at], parts[at + 1])) == parts[at + 2] for at in range(0, len(parts), 3))

    def _hash(self, used: Used) -> str:
        """Empty for a definition that is not there, cannot be read or has no effect."""
        if used not in self._hashes:
            try:
                definition = self._workspace.read(KINDS.get(used[0]), self._agent, used[1])
                data = {
                    k: v
                    for k, v in definition.dump().items()
                    if not (isinstance(definition, Suite) and k in _NO_EFFECT)
                }
            except AgentTestError:
                data = {}
            self._hashes[used] = content_hash(data)[:12] if data else ""
        return self._hashes[used]
