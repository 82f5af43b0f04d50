"""A YAML test as a pytest item."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import Any

import pytest

from agenttest_runtime.conversation.transcript import as_lines
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.summary import RunSummary
from agenttest_sdk.client import AgentTest
from agenttest_sdk.testing.clients import client_for, refuse_to_dial

FAILURES_SHOWN = 3


class YamlFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield YamlTest.from_parent(self, name=self.path.stem)


class YamlTest(pytest.Item):
    """It passes only if the run does: `error`, `invalid` and `incomplete` all fail."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self._agent = self.path.parents[1].name
        if self.config.getoption("keyword"):  # reading every file is worth it only for -k
            with suppress(AgentTestError):
                self.extra_keyword_matches.update(self._client.workspace.read(Test, self._agent, self.name).tags)

    @property
    def _client(self) -> AgentTest:
        return client_for(self.config, self.path, str(self.path.parents[3]))

    def runtest(self) -> None:
        client, agent = self._client, self._agent
        bundle, test = client.workspace.bundle(agent), client.workspace.read(Test, agent, self.name)
        via = self.config.getoption("agenttest_via") or bundle.agent.vias[0]
        refuse_to_dial(self.config, Case(agent_name=agent, bundle=bundle, test_id=self.name, test=test, via=via))
        run = client.run_suite(agent, tests=[self.name], via=via, build=self.config.getoption("agenttest_build"))
        self.user_properties.append(("agenttest_run", run.run_id))
        if run.status != "passed":
            pytest.fail("\n".join(_explained(run, client)), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, AgentTestError) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._agent}: {self.name}"


def _explained(run: RunSummary, client: AgentTest) -> list[str]:
    """It ends up in CI's logs, so it is masked like a report."""
    from agenttest_runtime.reports.shown import shown, shown_text
    from agenttest_runtime.store import calls

    lines = []
    failures = [(test, attempt) for test in run.tests for attempt in test.attempts if attempt.status != "passed"]
    for test, attempt in failures[:FAILURES_SHOWN]:
        variant = f" [{test.variant}]" if test.variant else ""
        each = shown(calls.get(client.runtime.database, attempt.call_id)) if attempt.call_id else None
        reason = each.grade.reason if each else shown_text(attempt.reason)
        lines.append(f"{attempt.status} ({attempt.blame}){variant}: {reason}")
        if each and attempt.status != "invalid":
            lines += [indent(as_lines(each.call), "    "), f"    agenttest show {attempt.call_id}"]
    return lines or [f"The run is {run.status}. {run.note or ''}"]
