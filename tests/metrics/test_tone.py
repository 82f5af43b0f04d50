import pytest

from agenttest_runtime.conversation.call import Recording
from agenttest_runtime.metrics.scoring import score_call
from agenttest_runtime.metrics.selection import select
from agenttest_runtime.metrics.settings import Setting
from agenttest_sdk import AsyncAgentTest
from tests.support.measuring import asked_in, call_of, rates, spoken_exchange


@pytest.mark.anyio
@pytest.mark.parametrize("listens", [True, False])
async def test_tone_goes_to_a_model_that_takes_audio_where_there_is_one(folder, models, listens):
    recording = Recording(path=str(spoken_exchange(folder.root, 500)))
    call = call_of(("c: Hello", 1000, 3000), ("a: OK then", 3500, 6000), channel="audio", recording=recording)
    folder.configure(models={"audio_judge": "fake:ears"} if listens else {})
    for model in ("judge", "ears"):
        models.script(model, rates(audio_sentiment="0 angry, 1 neutral"))
    selection = select(metrics=["average_pitch", "empathy", "audio_sentiment", "toxicity"])
    selection.settings = {"audio_sentiment": Setting(parameters={"preferred": ["happy"]})}
    async with AsyncAgentTest(folder) as client:
        metrics = (await score_call(call, client.runtime.scope(), selection)).metrics
    assert (metrics["empathy"].value, metrics["empathy"].rating) == (5, "Excellent")
    assert (metrics["audio_sentiment"].value, metrics["audio_sentiment"].status) == (0, "failed")
    assert metrics["empathy"].method.endswith("the recording" if listens else "measured prosody")
    if listens:
        assert "input_audio" in str(models.asked("ears")) and list(asked_in(*models.asked("judge"))) == ["toxicity"]
    else:
        assert len(models.requests) == 1 and " Hz" in str(models.requests[0])
