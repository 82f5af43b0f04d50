"""The callers' lines, written and rendered once, before the ramp."""

import asyncio
from base64 import b64encode
from hashlib import blake2b

from pydantic import Field

from agenttest_runtime.conversation.transcript import fenced
from agenttest_runtime.definitions.caller import MAX_STEPS, CallerSpec, Step
from agenttest_runtime.errors import DefinitionError, Fault
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.perf.share import Script
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runtime import Scope
from agenttest_runtime.voice.spec import AudioSpec

MOST_LINES = 6
MOST_AUDIO = 100 << 20


class Lines(Record):
    lines: list[str] = Field(description="What the caller says, one turn each.")


async def prepare(cases: list[Case], scope: Scope, usage: Usage) -> tuple[list[Script], dict[str, str]]:
    """A script for each case, and the sounds that they name."""
    callers = {_role(case.test.caller): case.test.caller for case in cases if case.test.caller.goal}
    async with asyncio.TaskGroup() as group:
        written = {role: group.create_task(_write(caller, scope, usage)) for role, caller in callers.items()}
    scripts, sounds = [], _Sounds()
    for case in cases:
        caller = case.test.caller
        steps = [step for step in caller.script if not step.backchannel]
        steps += written[_role(caller)].result() if caller.goal else []
        caller = caller.changed(script=steps[:MAX_STEPS] or caller.script, goal=None)
        case = case.changed(test=case.test.changed(caller=caller))
        scripts.append(script := Script(case=case.snapshot()))
        if isinstance(spec := case.connection, AudioSpec):
            await sounds.render(script, Attempt(case, scope), spec)
    return scripts, sounds.by_name


def _role(caller: CallerSpec) -> str:
    return caller.model_dump_json(include={"script", "persona", "goal", "instructions", "max_turns"})


async def _write(caller: CallerSpec, scope: Scope, usage: Usage) -> list[Step]:
    most = min(caller.max_turns, MOST_LINES)
    about = {"persona": caller.persona, "goal": caller.goal, "instructions": caller.instructions}
    about["already_said"] = "\n".join(step.text for step in caller.script if step.text)
    answer = await scope.model("caller", usage).ask(Lines, prompt("load_lines", most=most), fenced(about))
    if not (lines := [line.strip()[:4000] for line in answer.lines if any(map(str.isalnum, line))]):
        raise Fault("caller", "The caller's model wrote no lines for a test. Give it a clearer goal, or a script.")
    return [Step(say=line) for line in lines[:most]]


class _Sounds:
    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}
        self._size = 0

    async def render(self, script: Script, attempt: Attempt, spec: AudioSpec) -> None:
        from agenttest_runtime.speech.threads import aside
        from agenttest_runtime.voice.codec import Codec
        from agenttest_runtime.voice.speaker import Speaker

        line = spec.line(attempt)
        await line.close()
        speaker = Speaker(attempt.case, attempt.runtime.workspace, Codec(line.rate, line.encoding))
        if background := await aside(speaker.background):
            script.background = self._keep(background)
        for step in attempt.case.test.caller.script:
            clip = await aside(speaker.clip, step) if step.text or (step.keypad and spec.keys == "tones") else None
            script.clips.append((self._keep(clip.audio), clip.lead) if clip else None)

    def _keep(self, audio: bytes) -> str:
        if (name := blake2b(audio, digest_size=8).hexdigest()) not in self.by_name:
            self.by_name[name] = b64encode(audio).decode()
            self._size += len(audio)
        if self._size > MOST_AUDIO:
            raise DefinitionError(
                f"The lines come to over {MOST_AUDIO >> 20} MB of audio. Use fewer tests or variants."
            )
        return name
