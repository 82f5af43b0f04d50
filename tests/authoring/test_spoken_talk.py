import pytest

pytest.importorskip("faster_whisper", reason="The voice extra is not installed.")

from tests.support.stream_agent import answers, speech, stream_agent


def test_a_spoken_talk_becomes_a_test_that_replays_its_audio(folder, sdk):
    with stream_agent(answers(0.6, speech("We open on Monday."), speech("Hello."))) as url:
        folder.agent(connections={"phone": {"type": "stream", "url": url}})
        reply = sdk.talk("clinic", say="When do you open?", end=True)
        assert (reply.state, reply.trouble) == ("ended", None)
        assert "monday" in sdk.get_call(reply.call_id).turns[-1].text.lower()
        test = sdk.make_test_from_call(reply.call_id, caller="audio").test
        assert [step["transcript"] for step in test["caller"]["script"]] == ["When do you open?"]
        sdk.write_test("clinic", {**test, "criteria": [], "checks": [{"type": "reply_contains", "text": "Monday"}]})
        assert sdk.run_suite("clinic").status == "passed"
