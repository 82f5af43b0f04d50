"""Each of these runs on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from agenttest_runtime.conversation.call import Call, Recording, Turn
from agenttest_runtime.store import calls, items, recordings, runs
from agenttest_runtime.store.database import upgrade
from agenttest_runtime.store.tables import HEAD, METADATA
from agenttest_sdk import AgentTest, AgentTestError
from tests.support.agents import SAYS_OK, deploy, only_call


@pytest.fixture(params=["sqlite", "postgresql"], autouse=True)
def database(request, folder, sdk, serve):
    if request.param == "postgresql":
        folder.configure(storage={"url": request.getfixturevalue("database_server").new_database()})
    deploy(folder, serve(lambda body, _: {"reply": body["message"], "tools": ["find_50%"]}), tool_calls="$.tools")
    assert sdk.runtime.database.engine.dialect.name == request.param
    return sdk.runtime.database


def rows(database):
    with database.reading() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table)) for name, table in METADATA.tables.items()
        }


def test_the_migrations_make_the_tables_that_the_code_describes(database):
    with database.writing() as connection:
        METADATA.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        upgrade(connection)
        context = MigrationContext.configure(connection)
        assert (compare_metadata(context, METADATA), context.get_current_revision()) == ([], HEAD)


def test_a_database_from_a_later_release_is_refused(database, folder):
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with AgentTest(folder) as older, pytest.raises(AgentTestError, match="Upgrade agenttest"):
        older.list_runs()


def test_a_run_is_stored_filtered_and_graded_again(folder, sdk):
    folder.test("good", ["OK Ünï\0 100%"], checks=SAYS_OK, criteria=["Kind"])
    folder.test("bad", ["100 No"], checks=SAYS_OK)
    run = sdk.run_suite("clinic")

    def found(**filters):
        return sorted(call.test for call in sdk.list_calls(**filters).calls)

    assert (found(status="failed"), found(text="üNÏ"), found(text="100%")) == (["bad"], ["good"], ["good"])
    folder.write("agents/other/agent.yaml", "prompt: Hello")
    assert (found(tool="find_50%"), found(tool="find_%"), found(agent="other")) == (["bad", "good"], [], [])
    waiting = sdk.get_call(sdk.list_calls(test="good").calls[0].call_id)
    assert waiting.turns[1].text == "OK Ünï\0 100%"
    sdk.submit_grades(waiting.call_id, [{"criterion": 1, "verdict": "pass", "quote": "OK"}])
    assert (sdk.get_run(run.run_id).attempts_passed, sdk.list_tests("clinic").badge.passed) == (1, 1)
    assert sdk.list_runs().runs[0].started_at.utcoffset() is not None


def test_a_call_is_stored_once_however_many_try(database):
    def add(_):
        return calls.add(database, [calls.Finished(Call(external_id="same"), None, calls.Place("clinic"))])[0]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(add, range(12)))) == rows(database)["calls"] == 1
        assert sum(pool.map(lambda _: items.add(database, items.Item(kind="k", id="1", body={})), range(12))) == 1


def test_runs_share_the_cap_on_calls(database):
    first, second = (runs.begin(database, runs.RunRow(id=name, agent="clinic")) for name in ("a", "b"))
    assert (runs.reserve(database, first, 7, 10), runs.reserve(database, second, 7, 10)) == (7, 3)
    runs.close(database, first, "finished")
    assert runs.reserve(database, second, 7, 10) == 7


def test_a_run_on_another_machine_is_closed_when_its_lease_ends(database):
    runs.begin(database, runs.RunRow(id="a", agent="clinic"))
    with database.writing() as connection:
        connection.execute(text("UPDATE runs SET owner = 'elsewhere 1'"))
    assert runs.get(database, "a").status == "running"
    with database.writing() as connection:
        connection.execute(text("UPDATE runs SET lease_until = 0"))
    assert runs.get(database, "a").status == "error"


def age(database, run_id):
    with database.writing() as connection:
        connection.execute(text("UPDATE runs SET ended_at = '2020-01-01 00:00:00' WHERE id = :id"), {"id": run_id})


def test_pruning_deletes_only_what_is_old_and_ours(folder, sdk, database):
    folder.test("t", ["OK"], checks=SAYS_OK)
    old, new = only_call(sdk), only_call(sdk)
    ours, theirs = recordings.new_file(sdk.workspace, "a.wav"), folder.root / "mine.wav"
    for file in (ours, theirs):
        file.touch()
        call = Call(turns=[Turn(speaker="agent", text="Hi")], recording=Recording(path=sdk.workspace.relative(file)))
        calls.add(database, [calls.Finished(call, None, calls.Place("clinic", old.run_id))])
    age(database, old.run_id)
    assert folder.cli("prune", "--older-than", "30", "--dry-run", "--json").json == {
        "runs": 1,
        "calls": 3,
        "dry_run": True,
    }
    assert (sdk.prune(30, "other").runs, len(sdk.list_runs().runs)) == (0, 2)
    sdk.prune(30)
    assert ([call.call_id for call in sdk.list_calls().calls], ours.exists(), theirs.exists()) == (
        [new.call_id],
        False,
        True,
    )
    assert sdk.get_run(new.run_id).tests[0].status == "passed"
    sdk.prune(0)
    assert not any(rows(database).values())


def test_nothing_is_deleted_until_a_retention_is_set(folder, sdk, database):
    folder.test("t", ["OK"], checks=SAYS_OK)
    age(database, sdk.run_suite("clinic").run_id)
    sdk.run_suite("clinic")
    assert rows(database)["runs"] == 2
    folder.configure(storage={"retention_days": 30})
    sdk.run_suite("clinic")
    assert rows(database)["runs"] == 2
