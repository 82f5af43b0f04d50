"""Voicemail, menus and diallers."""

import asyncio

import pytest

from agenttest_cli.demo.server import serving
from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import to_mulaw
from tests.support.folders import Folder, shared_data
from tests.support.scenes import Scene, perform, rehearse, stay
from tests.support.servers import FakeModels, app_of
from tests.support.stream_agent import speech

MAILBOXES = {
    "away": ["vm-theperson", "digits-4", "digits-2", "vm-isunavail", "vm-intro"],
    "nobody": ["vm-nobodyavail"],
    "full": ["vm-mailboxfull"],
}


def recorded(names, then=stay):
    audio = b"".join(to_mulaw(read_audio(shared_data("asterisk-prompts") / f"{name}.wav", 8000)[0]) for name in names)

    async def behave(stream):
        await stream.say(audio)
        await then(stream)

    return behave


def test_voicemail_is_not_the_agent(folder):
    scenes = {name: Scene(recorded(prompts), ["Book me in"]) for name, prompts in MAILBOXES.items()}
    scenes["full"].behave = recorded(MAILBOXES["full"], then=lambda stream: stream.socket.close())
    for name, scene in perform(folder, scenes).items():
        assert (scene.call.end_reason, scene.grade.status, scene.grade.blame) == ("voicemail", "error", "line"), name
        assert not scene.grade.metrics
        assert not scene.grade.outcomes
        assert not scene.turns("caller")


async def menu(stream):
    await stream.queue(speech("For sales press one. For billing press two."))
    await stream.caller_stops()
    await stream.say(speech("This is billing." if stream.keys == "2" else "That is not an option."))


async def dialler(stream):
    """Takes a greeting of over 3.5 s for a machine."""
    await stream.caller_starts()
    began = stream.last_sound
    await stream.caller_stops(1)
    if stream.last_sound - began < 3.5:
        await stream.say(speech("Can you come on Monday?"))
        await stream.caller_stops()
        await stream.say(speech("See you on Monday."))


async def rambles(stream):
    await stream.queue(speech("We are open every day") * 20)
    await stay(stream)


async def crashes(stream):
    await stream.say(speech("Hello there."))
    await stream.socket.close(code=1011)


async def hangs_up_at_once(stream):
    await stream.say(speech("Thanks for calling."))
    await stream.queue(speech("This call is recorded."))


async def garbles(stream):
    await stream.socket.send_bytes(bytes(320))
    await asyncio.sleep(5)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    rehearse(
        "For sales press one. For billing press two.",
        "This is billing.",
        "Can you come on Monday?",
        "See you on Monday.",
        "We are open every day",
        "Hello there.",
        "Thanks for calling.",
        "This call is recorded.",
        "That is not an option.",
    )
    folder, fake = Folder(tmp_path_factory.mktemp("answers")), FakeModels()
    fake.script("caller", {"say": "Pressing two for billing."}, {"done": True})
    scenes = {
        "menu": Scene(menu, [], [{"type": "reply_contains", "text": "this is billing"}], {"goal": "Reach billing."}),
        "dialler": Scene(dialler, ["Yes I can"], connection={"direction": "outbound"}),
        "rambles": Scene(rambles, ["Hello"], caller={"max_duration": 3}),
        "dawdles": Scene(stay, [{"silence": 30}], caller={"max_duration": 4}, connection={"greeting_timeout": 0}),
        "crashes": Scene(crashes, ["Hello"]),
        "hasty": Scene(hangs_up_at_once, ["Hello"], [{"type": "reply_contains", "text": "recorded"}]),
        "garbles": Scene(garbles, ["Hello"]),
        "mute": Scene(stay, ["Hello"], connection={"greeting_timeout": 0.5, "reply_timeout": 1}),
        "unanswered": Scene(stay, ["Hello"], connection={"ring_timeout": 0.5}, ring=2),
    }
    with serving(app_of(fake.handle)) as port:
        folder.configure(providers={"fake": {"base_url": f"http://127.0.0.1:{port}"}}, models={"caller": "fake:caller"})
        return perform(folder, scenes) | {"model": fake}


def test_a_simulated_caller_gets_through_a_menu(scenes):
    assert scenes["menu"].grade.status == "passed", scenes["menu"].grade.reason
    assert [turn.kind for turn in scenes["menu"].turns("caller")] == ["keypad"]
    told = scenes["model"].asked("caller")[0]["messages"][-1]["content"].lower()
    assert "billing" in told
    assert "phone call" in told


def test_an_outbound_agent_is_answered_with_a_short_hello(scenes):
    hello, question, answer, _ = scenes["dialler"].call.turns
    assert (hello.speaker, hello.text) == ("caller", "Hello?")
    assert hello.end_ms < 2000
    assert question.end_ms < answer.start_ms
    assert scenes["dialler"].grade.status == "passed"


@pytest.mark.parametrize(
    ("name", "end_reason", "status", "blame", "says"),
    [
        ("rambles", "max_duration", "error", "agent", "after 3 s"),
        ("dawdles", "max_duration", "error", "caller", "after 4 s"),
        ("crashes", "dropped", "error", "agent", "code 1011"),
        ("garbles", "dropped", "error", "agent", "Check its serializer"),
        ("hasty", "agent_hangup", "failed", "agent", "No reply contains"),
        ("mute", "completed", "failed", "agent", "never replied"),
        ("unanswered", "no_answer", "error", "line", "did not answer"),
    ],
)
def test_every_bad_ending_has_an_owner(scenes, name, end_reason, status, blame, says):
    call, grade = scenes[name].call, scenes[name].grade
    assert (call.end_reason, grade.status, grade.blame) == (end_reason, status, blame)
    assert says in grade.reason
    assert bool(call.recording) == (name != "unanswered")


def test_audio_lost_by_hanging_up_is_mentioned(scenes):
    assert "never heard its last" in scenes["hasty"].call.end_detail
