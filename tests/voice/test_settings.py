"""Voices, noises, personas and providers as users name them, and a stream's address."""

import socket
import sys

import pytest
from aiohttp import web
from starlette.responses import Response

from agenttest_cli.demo.sockets import serving_sockets
from agenttest_runtime.definitions.config import Speech
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import resolve_case
from agenttest_runtime.speech.models import model_file
from agenttest_runtime.speech.recognition import recogniser
from agenttest_runtime.speech.synthesis import synthesize
from tests.support.scenes import ANY_REPLY, FORGIVING
from tests.support.stream_agent import stream_agent

PLUGIN = """
import numpy as np
from livekit.agents import APIConnectOptions, Plugin, stt, tts

class Registered(Plugin):
    pass

Plugin.register_plugin(Registered("tiny", "1", "tiny"))
made = []

class TTS(tts.TTS):
    def __init__(self, *, voice_id="plain", model="small"):
        super().__init__(capabilities=tts.TTSCapabilities(streaming=False), sample_rate=24000, num_channels=1)
        made.append((voice_id, model))

    def synthesize(self, text, *, conn_options=APIConnectOptions()):
        return Tone(tts=self, input_text=text, conn_options=conn_options)

class Tone(tts.ChunkedStream):
    async def _run(self, output):
        output.initialize(request_id="1", sample_rate=24000, num_channels=1, mime_type="audio/pcm")
        output.push((9000 * np.sin(np.arange(24000) / 8)).astype("<i2").tobytes())

class STT(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer, *, language, conn_options):
        heard = stt.SpeechData(language="en", text=f"{buffer.duration:.1f} seconds", confidence=0.9)
        return stt.SpeechEvent(type=stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[heard])
"""


@pytest.fixture
def unused_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"ws://127.0.0.1:{held.getsockname()[1]}/media"


def outcome(folder, sdk, url, script=("Hello",), caller=None, **connection):
    folder.agent(connections={"local": {"type": "stream", "url": url, **FORGIVING, **connection}})
    folder.test("call", script, caller=caller, checks=ANY_REPLY)
    return sdk.run_suite("clinic").tests[0].attempts[0]


def cases(folder, sdk, via, caller, **suite):
    folder.agent(prompt="Help.", connections={"local": {"type": "stream", "url": "ws://clinic.example"}})
    folder.write(
        "agents/clinic/personas/hurried.yaml", {"description": "In a rush.", "voice": "john-fast", "noise": "car"}
    )
    folder.write("agents/clinic/personas/calm.yaml", {"instructions": "Take your time.", "response_delay": 2})
    test = Test(name="Call", caller=caller, checks=ANY_REPLY)
    case = Case(agent_name="clinic", bundle=sdk.workspace.bundle("clinic"), test_id="call", test=test, via=via)
    return resolve_case(case, Suite(**suite), sdk.workspace)


def test_a_suite_multiplies_by_what_could_change_the_call(folder, sdk):
    suite = {
        "voices": ["john", "linda", "john"],
        "noises": ["none", "cafe@5", "street"],
        "personas": ["hurried", "calm"],
    }
    spoken = cases(folder, sdk, "local", {"goal": "Book.", "persona": "Patient 4821."}, **suite)
    assert len({case.label for case in spoken}) == len(spoken) == 12
    caller = next(case.test.caller for case in spoken if case.label == "noise=cafe@5, persona=hurried, voice=linda")
    assert (caller.persona, caller.voice, caller.noise) == ("Patient 4821.\nIn a rush.", "linda", "cafe@5")
    assert [case.label for case in cases(folder, sdk, "prompt", {"goal": "Book."}, **suite)] == [
        "persona=hurried",
        "persona=calm",
    ]
    assert [case.label for case in cases(folder, sdk, "prompt", {"script": ["Hi"]}, **suite)] == [""]


def test_a_test_can_name_a_persona(folder, sdk):
    [case] = cases(folder, sdk, "local", {"goal": "Book.", "persona": "hurried", "noise": "rain"})
    assert (case.test.caller.persona, case.test.caller.voice, case.test.caller.noise) == (
        "In a rush.",
        "john-fast",
        "rain",
    )
    assert cases(folder, sdk, "local", {"goal": "Book.", "persona": "Grumpy"})[0].test.caller.persona == "Grumpy"
    with pytest.raises(AgentTestError, match="Did you mean 'hurried'"):
        cases(folder, sdk, "local", {"goal": "Book.", "persona": "huried"})


def test_the_catalogues(sdk):
    assert sdk.list_voices(provider="piper").total > 200
    assert {voice.provider for voice in sdk.list_voices().voices} == {"piper", "openai", "deepgram", "azure"}
    assert "linda-scottish-fast" in [voice.name for voice in sdk.list_voices(accent="Scottish", speed="fast").voices]
    assert {"cafe", "street", "call-center", "poor-mobile"} < {noise.name for noise in sdk.list_noises().noises}


@pytest.mark.parametrize(
    ("caller", "says"),
    [
        ({"voice": "lindy"}, "Did you mean 'linda'?"),
        ({"voice": "absent:ada"}, "pip install livekit-plugins-absent"),
        ({"noise": "stret"}, "Did you mean 'street'?"),
        ({"noise": "Café@loud"}, "like cafe@10"),
        ({"noise": "shop.wav"}, "There is no audio file shop.wav"),
        ({"script": [{"play": "../../../outside.wav", "transcript": "Hi"}]}, "outside the workspace"),
    ],
)
def test_a_wrong_name_is_refused_before_any_call(folder, sdk, unused_url, caller, says):
    attempt = outcome(folder, sdk, unused_url, caller=caller)
    assert attempt.status == "invalid"
    assert says in attempt.reason


def test_nothing_listening(folder, sdk, unused_url):
    attempt = outcome(folder, sdk, unused_url)
    assert (attempt.status, attempt.blame) == ("error", "line")
    assert sdk.get_call(attempt.call_id).end_reason == "not_connected"


def test_a_stream_goes_through_the_address_guard(folder, sdk, monkeypatch):
    streams = []

    async def note(stream):
        streams.append(stream)

    monkeypatch.setenv("AGENTTEST_SECRET_KEY", "open-sesame")
    asking = {"headers": {"x-key": "{{secret.KEY}}"}, "parameters": {"id": "{{conversation_id}}"}}
    with stream_agent(note) as url:
        assert "may not go to" in outcome(folder, sdk, url, **asking).reason
        folder.configure(allow={"hosts": []})
        assert "private address" in outcome(folder, sdk, url).reason
        assert not streams
        folder.configure(allow={"hosts": ["localhost"]}, secrets={"KEY": ["localhost"]})
        attempt = outcome(folder, sdk, url.replace("127.0.0.1", "localhost"), **asking)
    assert streams[0].request.headers["x-key"] == "open-sesame"
    assert streams[0].start["customParameters"] == {"id": attempt.call_id}
    assert attempt.status != "passed"


@pytest.mark.parametrize(
    ("status", "blame", "says"), [(307, "test", "redirects"), (503, "line", "busy"), (404, "test", "404")]
)
def test_a_stream_that_is_refused(folder, sdk, status, blame, says):
    asked = []

    async def refuse(request):
        asked.append(request.path)
        return web.Response(status=status, headers={"location": "/elsewhere"})

    app = web.Application()
    app.router.add_get("/{path}", refuse)
    with serving_sockets(app) as port:
        attempt = outcome(folder, sdk, f"ws://127.0.0.1:{port}/media")
    assert (attempt.status, attempt.blame, asked) == ("error", blame, ["/media"])
    assert says in attempt.reason


@pytest.mark.anyio
async def test_a_livekit_plugin_by_name(tmp_path, monkeypatch):
    from agenttest_runtime.speech.threads import aside

    (tmp_path / "livekit/plugins/tiny").mkdir(parents=True)
    (tmp_path / "livekit/plugins/tiny/__init__.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    settings = Speech(tts="tiny:large", stt="tiny")
    sound = await aside(synthesize, "Hello", "ada", settings)
    assert len(sound) == pytest.approx(16000, abs=200)
    assert sys.modules["livekit.plugins.tiny"].made == [("ada", "large")]
    [heard] = await aside(recogniser(settings).transcribe, sound, 16000, [(200, 700)])
    assert (heard.text, heard.doubtful) == ("0.7 seconds", False)


def test_a_model_is_read_from_a_folder(tmp_path, monkeypatch):
    (kept := tmp_path / "maker/model/weights.onnx").parent.mkdir(parents=True)
    kept.touch()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert model_file("maker/model", "weights.onnx", str(tmp_path)) == kept
    with pytest.raises(AgentTestError, match=r"models_folder"):
        model_file("maker/model", "other.onnx", str(tmp_path))


def test_a_timeout_of_years_still_reaches_the_hub(tmp_path, monkeypatch, serve):
    hub = serve(app=Response(status_code=404, headers={"X-Error-Code": "EntryNotFound"}))
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", hub + "/{repo_id}/{filename}")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    with pytest.raises(AgentTestError, match="404"):
        model_file("maker/model", "absent.onnx", str(tmp_path))
