import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from mcp import Client
from mcp.types import ElicitResult
from starlette.responses import Response

from agenttest_mcp.server import Server
from agenttest_runtime.team.scheduler import Scheduler
from agenttest_sdk import AsyncAgentTest, DefinitionError
from tests.support.agents import SAYS_OK, deploy
from tests.support.processes import running, until

START = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.fixture
def replies(folder, serve):
    said = ["OK"]
    deploy(folder, serve(lambda *_: {"reply": said[-1]}))
    folder.test("t", checks=SAYS_OK)
    return said


@pytest.fixture
async def client(folder):
    async with AsyncAgentTest(folder) as opened:
        yield opened


async def tick(scheduler, client, moment):
    await scheduler.tick(moment)
    await asyncio.gather(*client.runtime.background.values())


async def history(client):
    return (await client.list_schedules("clinic", history=100)).schedules[0].history[::-1]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("cron", "day", "utc_times"),
    [
        ("30 1 * * *", datetime(2027, 11, 6, tzinfo=UTC), ["06 05:30", "07 05:30", "08 06:30"]),  # 1:30 comes twice
        ("30 2 * * *", datetime(2027, 3, 13, tzinfo=UTC), ["13 07:30", "14 07:00", "15 06:30"]),  # 2:30 never comes
    ],
)
async def test_it_fires_once_a_day_across_a_change_of_the_clocks(folder, client, replies, cron, day, utc_times):
    folder.write("agents/clinic/schedules/nightly.yaml", {"cron": cron, "timezone": "America/New_York"})
    schedulers = [Scheduler(client.runtime, day), Scheduler(client.runtime, day)]
    for step in range(3 * 24 * 3):
        for scheduler in schedulers:
            await tick(scheduler, client, day + timedelta(minutes=20 * step))
    assert [f"{firing.due:%d %H:%M}" for firing in await history(client)] == utc_times
    assert len((await client.list_runs()).runs) == 3


@pytest.mark.anyio
async def test_the_webhook_hears_only_of_changes_and_a_pause_holds(folder, client, serve, replies):
    news = []
    webhook = {"url": serve(lambda body, _: news.append((body["previous_status"], body["status"])) or {})}
    await client.write_definition("schedule", "clinic", {"cron": "0 * * * *", "webhook": webhook}, "hourly")
    scheduler = Scheduler(client.runtime, START)
    for hour, reply in enumerate(["OK", "No", "No", "OK"], 1):
        replies.append(reply)
        await tick(scheduler, client, START + timedelta(hours=hour))
    assert news == [("passed", "failed"), ("failed", "passed")]
    assert (await client.pause_schedule("clinic", "hourly")).next_run is None
    await tick(scheduler, client, START + timedelta(hours=5))
    await client.resume_schedule("clinic", "hourly")
    await tick(scheduler, client, START + timedelta(hours=6))
    assert [firing.due.hour for firing in await history(client)] == [1, 2, 3, 4, 6]


@pytest.mark.anyio
async def test_a_change_that_the_webhook_missed_is_sent_at_the_next_firing(folder, client, serve, replies):
    news = []
    url = serve(lambda body, _: news.append(body["status"]) or Response(status_code=400 if len(news) == 1 else 200))
    await client.write_definition("schedule", "clinic", {"cron": "0 * * * *", "webhook": {"url": url}}, "hourly")
    scheduler = Scheduler(client.runtime, START)
    replies.append("No")
    for hour in (1, 2, 3):
        await tick(scheduler, client, START + timedelta(hours=hour))
    assert (news, [bool(firing.note) for firing in await history(client)]) == (["failed"] * 2, [True, False, False])


@pytest.mark.anyio
async def test_an_assistant_cannot_schedule_what_the_user_has_not_approved(folder, client, serve, models):
    folder.agent(
        prompt="x", tools=[{"name": name, "http": {"url": serve(lambda *_: {})}} for name in ("look", "charge")]
    )
    folder.test("t", checks=SAYS_OK, tools={"look": {"call_for_real": True}})
    models.script("agent", "OK")
    answers, scheduler, which = [True, False], Scheduler(client.runtime, START), {"agent": "clinic", "id": "s"}

    async def user(*_):
        return ElicitResult(action="accept", content={"approve": answers.pop()})

    async with Client(Server(client, ["team"]), elicitation_callback=user) as assistant:
        await assistant.call_tool(
            "write_definition", {"kind": "schedule", "definition": {"cron": "0 * * * *", "paused": False}, **which}
        )
        assert (await assistant.call_tool("resume_schedule", which)).is_error
        await tick(scheduler, client, START + timedelta(hours=1))
        assert not (await assistant.call_tool("resume_schedule", which)).is_error
    await tick(scheduler, client, START + timedelta(hours=2))
    folder.test("t", checks=SAYS_OK, tools={"charge": {"call_for_real": True}})
    await tick(scheduler, client, START + timedelta(hours=3))
    approved, changed = await history(client)
    assert (approved.status, changed.run_id, "resume-schedule clinic s" in changed.note) == ("passed", None, True)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"cron": "daily"}, "not a cron"),
        ({"cron": "* * * * *", "timezone": "EST5"}, "not a time zone"),
        ({"cron": "*/90 * * * *"}, "not every 90"),
    ],
)
def test_a_bad_schedule_is_refused(sdk, replies, keys, said):
    with pytest.raises(DefinitionError, match=said):
        sdk.write_definition("schedule", "clinic", keys, "s")


@pytest.mark.parametrize("workers", [1, 2])
def test_one_worker_on_sqlite_and_two_on_postgresql_fire_each_time_once(request, folder, sdk, replies, workers):
    def finished():
        return [
            firing for firing in sdk.list_schedules("clinic", 100).schedules[0].history if firing.status != "running"
        ]

    if workers == 2:
        request.getfixturevalue("team")
    with running(folder, "worker", count=workers):
        sdk.write_definition("schedule", "clinic", {"cron": "*/2 * * * * *"}, "often")
        until(lambda: len(finished()) >= 2)
        sdk.pause_schedule("clinic", "often")
        until(lambda: finished() == sdk.list_schedules("clinic", 100).schedules[0].history)
    assert {firing.status for firing in finished()} == {"passed"}
    assert {run.run_id for run in sdk.list_runs().runs} == {firing.run_id for firing in finished()}
