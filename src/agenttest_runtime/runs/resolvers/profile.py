"""Fills a test from its profile, once for each row."""

from collections.abc import Iterator

from agenttest_runtime.definitions.kinds.profile import Profile
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.metrics.selection import ATTACHED
from agenttest_runtime.profiles.filling import LEFT_ALONE, default_profile, filled, keys_in, refuse_malformed
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import MULTIPLIERS, RESOLVERS


def _profile_of(case: Case, suite: Suite, workspace: Workspace) -> tuple[str | None, list[str]]:
    """Its name, and the keys that the test reads.

    The test's own profile comes before the suite's. The default is for tests that read one and name none.
    """
    test, name = case.test, case.test.profile or suite.profile
    text = test.model_dump_json(exclude_unset=True, exclude=set(LEFT_ALONE))
    refuse_malformed(text)
    keys = keys_in(text)
    read = bool(keys or keys_in(f"{case.agent.prompt} {case.agent.greeting} {case.connection.__dict__}"))
    read = read or bool(test.validation or suite.validation or case.attached.get(ATTACHED, {}).get("custom"))
    if name is None and (read or case.connection.traces):
        name = default_profile(workspace, case.agent_name)
        if name and not read and workspace.read(Profile, case.agent_name, name).rows:
            name = None
    return name, keys


@MULTIPLIERS.register("profile")
def count_rows(case: Case, suite: Suite, workspace: Workspace) -> int:
    name, _ = _profile_of(case, suite, workspace)
    return len(workspace.read(Profile, case.agent_name, name).rows) or 1 if name else 1


@RESOLVERS.register("20 profile")
def attach_profile(case: Case, suite: Suite, workspace: Workspace) -> Iterator[Case]:
    test, (name, keys) = case.test, _profile_of(case, suite, workspace)
    if name is None:
        if keys:
            raise DefinitionError(f"Nothing fills {{{{profile.{keys[0]}}}}}. Give the test a `profile`.")
        yield case
        return
    profile = workspace.read(Profile, case.agent_name, name)
    written = test.changed(profile=name)
    data = written.dump() if keys else {}
    for number, row in enumerate(profile.rows or [{}], 1):
        values, source = profile.values | row, f"row {number} of " * bool(profile.rows) + f"the profile '{name}'"
        variant = case.variant | {"row": str(number)} if profile.rows else case.variant
        yield case.changed(test=filled(data, values, source) if keys else written, profile=values, variant=variant)
