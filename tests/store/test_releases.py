"""What each release stored opens, whole, in this one. Never edit a folder in releases/: add one for a new release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agenttest_runtime.definitions.base import KINDS
from agenttest_runtime.grading.check import includes
from agenttest_runtime.store import calls


@pytest.mark.parametrize("release", sorted(Path(__file__).with_name("releases").iterdir()), ids=lambda path: path.name)
def test_a_workspace_of_a_release_opens_whole(release, folder, sdk):
    shutil.copytree(release / "agents", folder.root / "agents")
    with closing(sqlite3.connect(sdk.workspace.data_folder / "agenttest.db")) as old:
        old.executescript((release / "database.sql").read_text(encoding="utf-8"))
        bodies = dict(old.execute("SELECT id, body FROM call_bodies"))
        grades = dict(old.execute("SELECT call_id, body FROM grades ORDER BY id"))
        statuses = dict(old.execute("SELECT id, status FROM runs"))
        (suggested,) = old.execute("SELECT count(*) FROM items WHERE kind = 'suggestion'").fetchone()

    assert {run.run_id: sdk.get_run(run.run_id).status for run in sdk.list_runs().runs} == statuses
    assert {call.call_id for call in sdk.list_calls().calls} == bodies.keys()
    for stored in calls.get_many(sdk.runtime.database, bodies):
        assert includes(stored.call.model_dump(mode="json"), json.loads(bodies[stored.call.id]))
        assert includes(stored.grade.model_dump(mode="json"), json.loads(grades[stored.call.id]))
    assert len(sdk.review_suggestions("clinic").suggestions) == suggested > 0
    for kind in (kind for kind in KINDS.all().values() if kind.folder != "."):
        assert not any(loaded.problem for loaded in sdk.workspace.read_all(kind, "clinic").values())
    (clinic,) = sdk.list_agents().agents
    assert (clinic.badge.text, clinic.published_badge.text) == ("1 failing", "1 failing")
