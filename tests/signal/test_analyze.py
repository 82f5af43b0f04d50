"""`agenttest analyze` and `analyze_calls`, as people and assistants use them."""

import asyncio
import json
import os
import signal
import subprocess

import numpy as np
import pytest
from mcp import Client

from agenttest_mcp.server import Server
from agenttest_runtime.analysis import pool
from agenttest_runtime.analysis.job import FileJob
from agenttest_runtime.audio.decoding import read_audio
from agenttest_runtime.audio.samples import RATE
from agenttest_runtime.audio.wav import wav_bytes
from agenttest_runtime.errors import AgentTestError
from agenttest_sdk import AsyncAgentTest
from benchmarks.signals.common import Script, analysed, prompt
from tests.support.folders import AGENTTEST
from tests.support.processes import running

pytestmark = pytest.mark.usefixtures("recordings")


def channels(gap=700):
    script = Script()
    end = script.caller(script.agent(300, prompt("queue-thankyou")) + 1200, prompt("conf-getpin"))
    script.agent(end + gap, prompt("agent-pass"))
    return list(script.channels())


def wav(gap=700):
    return wav_bytes(channels(gap), RATE)


def test_a_folder_with_bad_files_and_no_workspace(tmp_path):
    files = {
        "a quick.wav": wav(),
        "b/slow.WAV": wav(4000),
        "cut.wav": wav()[:-50_000],
        "empty.mp3": b"",
        "page.ogg": b"<html></html>",
        "silent.wav": wav_bytes([np.zeros(RATE)], RATE),
        "notes.txt": b"not a recording",
        ".hidden.wav": b"",
    }
    (tmp_path / "b").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    command = [*AGENTTEST, "analyze", ".", "--no-transcribe", "--metrics", "max_latency, time_to_first_word"]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, text=True)
    result = json.loads(done.stdout)
    calls = {os.path.relpath(call["source"], tmp_path): call for call in result["calls"]}
    assert (done.returncode, done.stderr) == (1, "")
    assert {name: call["status"] for name, call in calls.items()} == {
        "a quick.wav": "passed",
        "b/slow.WAV": "failed",
        "cut.wav": "incomplete",
        "empty.mp3": "error",
        "page.ogg": "error",
        "silent.wav": "error",
    }
    for name, words in {
        "cut.wav": "cut off",
        "empty.mp3": "empty",
        "page.ogg": "not audio",
        "silent.wav": "silent",
    }.items():
        assert f"{name} is {words}" in calls[name]["reason"]
    quick = calls["a quick.wav"]
    assert quick["metrics"]["max_latency"]["value"] == pytest.approx(700, abs=20)
    assert [turn["speaker"] for turn in quick["turns"]] == ["agent", "caller", "agent"]
    assert (quick["agent_channel"], quick["call_id"]) == (1, None)
    assert result["metrics"]["max_latency"]["measured"] == 3
    assert not (tmp_path / ".agenttest").exists()


def test_the_agents_side_is_stated_and_can_be_corrected(folder):
    folder.write("call.wav", wav_bytes(channels()[::-1], RATE))
    arguments = "analyze", "call.wav", "--no-transcribe", "--metrics", "max_latency"
    guessed = folder.cli(*arguments).stdout
    assert "Agent: Channel 1" in guessed and "--agent-channel" in guessed
    [call] = folder.cli(*arguments, "--agent-channel", "0", "--json").json["calls"]
    assert call["agent_side"] == "Channel 0: as given."
    assert call["metrics"]["max_latency"]["value"] == pytest.approx(700, abs=20)


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_transcript_beside_a_recording_gives_its_words_and_its_sides(folder, sdk, start):
    folder.write("call.wav", wav_bytes(channels()[::-1], RATE))
    lines = f"{start}Agent: Thanks for your patience.\r\n\r\nCaller: Où est le code?\r\nAgent: Your password?\r\n"
    folder.write("call.txt", lines.encode())
    folder.write("call.json", b'{"sid": "RE1", "duration": 9}')
    [call] = sdk.analyze_calls([folder.root / "call.wav"], metrics=["max_latency", "words_per_minute"]).calls
    assert (call.agent_side, call.notes) == ("Channel 0: by the transcript.", ["Its words are from call.txt."])
    assert call.metrics["max_latency"].evidence[0].quote == "Où est le code?"
    assert call.turns[2].wait_ms == pytest.approx(700, abs=20)
    assert call.metrics["words_per_minute"].value > 60


def test_words_tell_which_side_is_the_agent_and_music_has_none(recordings):
    result = analysed(
        read_audio(recordings / "harper-valley" / "0002f70f7386445b.stereo.wav")[::-1], ["duration"], speech={}
    )
    assert result.call.recording.agent_chosen_by == "Channel 0: by what it says."
    assert "card" in " ".join(turn.text for _, turn in result.call.said_by("caller")).lower()
    held = analysed(recordings / "hold-music" / "manolo_camp-morning_coffee.wav", ["keypad_tones"], speech={})
    assert (held.call.turns, held.call.keypad, held.metrics["keypad_tones"].value) == ([], [], "")


def test_a_call_that_cannot_be_transcribed_does_not_pass(folder, sdk):
    folder.configure(speech={"stt": "nobody"})
    [call] = sdk.analyze_calls([folder.write("call.wav", wav())], metrics=["max_latency"]).calls
    assert call.status == "incomplete" and "could not be transcribed" in call.reason


def test_two_voices_on_both_channels_are_told_apart_and_can_be_corrected(recordings):
    mixed = read_audio(recordings / "harper-valley" / "00d676d7058c49bb.stereo.wav").mean(axis=0)
    first, second = (analysed([mixed, mixed], ["duration"], agent_speaker=which).call for which in (None, "second"))
    assert first.recording.agent_channel is None and first.recording.agent_chosen_by.startswith("The first voice")
    assert (
        [turn.speaker for turn in first.turns[:2]]
        == [turn.speaker for turn in second.turns[1::-1]]
        == ["agent", "caller"]
    )


def test_calls_are_stored_under_an_agent(folder, sdk):
    folder.agent(prompt="You book appointments.")
    path = folder.write("call.wav", wav(4000))
    with pytest.raises(AgentTestError, match="clinic"):
        sdk.analyze_calls([path], "clinik")
    with pytest.raises(AgentTestError, match="max_latency"):
        sdk.analyze_calls([path], metrics=["max_latencey"])
    result = sdk.analyze_calls([path], "clinic", metrics=["max_latency"], transcribe=False)
    assert (result.status, sdk.get_run(result.run_id).status) == ("failed", "failed")
    assert [call.call_id for call in sdk.list_calls("clinic").calls] == [result.calls[0].call_id]
    assert sdk.get_call(result.calls[0].call_id).metrics["max_latency"].value == pytest.approx(4000, abs=20)


def test_workers_analyse_a_copy_in_shared_storage(team, sdk, tmp_path):
    team.configure(storage={"recordings": str(tmp_path / "shared")})
    team.agent(prompt="You book appointments.")
    team.write("calls/call.txt", "Agent: Thanks.\nCaller: My code.\nAgent: Your password?")
    paths = [team.write("calls/call.wav", wav()), team.write("calls/empty.wav", b"")]
    with running(team, "worker"):
        good, empty = sdk.analyze_calls(paths, "clinic", metrics=["max_latency"]).calls
    assert (good.source, good.status, good.turns[1].text) == (str(paths[0]), "passed", "My code.")
    assert "empty.wav is empty" in empty.reason
    assert [path.name for path in (tmp_path / "shared").iterdir()] == [f"{good.call_id}-call.wav"]


@pytest.mark.anyio
async def test_an_assistant_gets_an_id_and_short_pages_with_failures_first(folder, tmp_path):
    for number in range(3):
        folder.write(f"calls/{number}.wav", wav(4000 if number == 2 else 700))
    for number in range(60):
        folder.write(f"calls/empty-{number}.wav", b"")
    (tmp_path / "private.wav").write_bytes(wav())
    (folder.root / "calls" / "link.wav").symlink_to(tmp_path / "private.wav")
    async with AsyncAgentTest(folder) as client, Client(Server(client)) as assistant:

        async def use(**arguments):
            result = await assistant.call_tool("analyze_calls", arguments)
            assert not result.is_error and len(result.content[0].text.encode()) <= 8000, result.content[0].text
            return result.structured_content

        assert (await assistant.call_tool("analyze_calls", {"paths": [str(tmp_path / "private.wav")]})).is_error
        started = await use(paths=["calls"], transcribe=False, wait_seconds=0)
        assert (started["status"], started["total"]) == ("running", 64)
        page = await use(run_id=started["run_id"], wait_seconds=200)
        assert page["metrics"]["max_latency"]["failed"] == 1
        calls = page["calls"]
        while cursor := page.get("next_cursor"):
            page = await use(run_id=started["run_id"], cursor=cursor)
            calls += page["calls"]
        alone = await use(paths=["calls/0.wav"], transcribe=False, wait_seconds=200)
    assert len({call["source"] for call in calls}) == len(calls) == 64
    assert calls[0]["status"] == "failed"
    assert "outside the workspace" in next(call["reason"] for call in calls if call["source"].endswith("link.wav"))
    assert alone["calls"][0]["metrics"]["average_latency"]["value"] == pytest.approx(700, abs=20)


@pytest.mark.anyio
async def test_a_reader_that_dies_costs_only_its_file(folder, monkeypatch):
    start, started = pool._start, []

    async def start_and_kill_the_first():
        started.append(process := await start())
        if len(started) == 1:
            process.send_signal(signal.SIGKILL)
        return process

    monkeypatch.setattr(pool, "_start", start_and_kill_the_first)
    reasons = []

    async def done(_, result):
        reasons.append(result.call.trouble.reason)

    await pool.analyze_files([FileJob(path="x.wav", refusal="Refused.") for _ in range(4)], done)
    assert reasons.count("Refused.") == 3 and any("ended with status" in reason for reason in reasons)
    assert all(process.returncode is not None for process in started)


@pytest.mark.anyio
async def test_cancelling_ends_the_work(folder):
    paths = [folder.write(f"{number}.wav", wav()) for number in range(3)]
    async with AsyncAgentTest(folder) as client:
        started = await client.analyze_calls(paths, transcribe=False, wait_seconds=0)
        await asyncio.sleep(0.05)
        stopped = await client.cancel_analysis(started.run_id)
    assert stopped.status == "cancelled" and "not reached" in stopped.summary
