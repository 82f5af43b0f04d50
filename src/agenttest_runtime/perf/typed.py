"""A chat under load: the ordinary turn loop, with a caller that notes how long each reply took."""

import asyncio
import re
from itertools import zip_longest
from time import monotonic

from agenttest_runtime.connections.base import Connection
from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.callers import ScriptedCaller
from agenttest_runtime.conversation.events import Ended
from agenttest_runtime.conversation.loop import converse
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.errors import shorten
from agenttest_runtime.perf.call import NORMAL, LoadCall, abnormal, needs_reply
from agenttest_runtime.perf.events import Ending

SHORTEST_TURN = 0.1  # an agent that answers at once would otherwise measure only how fast we can ask
_HOLD_UPS = 3  # a request needs several rounds of the event loop, each of which may be as late as the last
_FULL = re.compile(r"\bHTTP (?:429|503)\b")


class _Caller(ScriptedCaller):
    def __init__(self, load: TypedCall) -> None:
        super().__init__(load.attempt.case.test.caller.script)
        self._load = load
        self._asked_at = 0.0

    async def next(self, call: Call) -> Step | Ended:
        self._load.note_replies()
        await asyncio.sleep(self._asked_at + SHORTEST_TURN - monotonic())
        self._asked_at = monotonic()
        return await super().next(call)


class TypedCall(LoadCall):
    _connection: Connection
    _turns_seen = 0

    async def rehearse(self) -> None:
        await self.attempt.case.connection.connect(self.attempt).close()

    async def hold(self) -> Ending:
        self._connection = self.attempt.case.connection.connect(self.attempt)
        self.answered(None)
        try:
            return self._ending(await converse(_Caller(self), self._connection))
        finally:
            self.note_replies()

    def note_replies(self) -> None:
        turns = self.attempt.call.turns
        for turn in turns[self._turns_seen :]:
            if turn.speaker == "agent" and turn.start_ms is not None:
                if self.first_response_ms is None:
                    self.first_response_ms = turn.start_ms
                if turn.wait_ms is not None:
                    came, wait = self._connection.zero + turn.start_ms / 1000, turn.wait_ms / 1000
                    late = _HOLD_UPS * (self.lag.at(came - wait) + self.lag.at(came))
                    self.replied(came - wait, wait, min(wait, late))
        self._turns_seen = len(turns)

    def _ending(self, call: Call) -> Ending:
        heard = bool(call.said_by("agent"))
        if not (trouble := call.trouble):
            left = call.end_reason in ("agent_hangup", "handed_off")
            if not heard and not left:
                return abnormal("no_reply", "The agent's replies had no words. Check `reply`.")
            # As on a call, keys and a farewell may go unanswered.
            acted = {made.turn for made in call.tool_calls}
            for number, (turn, after) in enumerate(zip_longest(call.turns, call.turns[1:]), 1):
                answered = number in acted or (after.speaker == "agent" if after else left)
                asked = (turn.speaker, turn.kind) == ("caller", "message") and needs_reply(turn.text, last=not after)
                if asked and not answered:
                    return abnormal("no_reply", f'The agent\'s reply to "{shorten(turn.text, 60)}" had no words.')
            return NORMAL
        detail, ours = trouble.reason, trouble.blame not in ("agent", "line")
        if call.end_reason == "max_duration":
            return abnormal("max_duration", detail, ours=ours)
        if _FULL.search(detail):
            return Ending(
                outcome="ended_abnormally" if heard else "not_connected", reason="busy", detail=detail, capacity=True
            )
        if trouble.blame == "agent":
            return abnormal("agent_error", detail)
        if heard or detail.startswith("The exchange with"):
            return abnormal("our_error" if ours else "dropped", detail, ours=ours)
        failure = "dispatch_failed" if ours else "not_connected"
        return Ending.model_validate({"outcome": failure, "reason": failure, "detail": detail, "ours": ours})
