"""The one turn loop. It drives every kind of connection with every kind of caller."""

import asyncio
import logging

from agenttest_runtime.connections.base import Connection
from agenttest_runtime.conversation.call import Call, KeyPress, ToolCall, Trouble, Turn
from agenttest_runtime.conversation.callers import Caller
from agenttest_runtime.conversation.events import AgentStarted, CallersTurn, Ended, Event, KeysWanted, VariableSet
from agenttest_runtime.definitions.caller import Step
from agenttest_runtime.errors import AgentTestError, Fault, shorten

logger = logging.getLogger("agenttest")


async def converse(caller: Caller, connection: Connection) -> Call:
    """Hold one conversation. Trouble is recorded on the call and never raised; only cancellation passes through."""
    call = connection.call
    limit = asyncio.timeout(connection.time_limit)
    try:
        try:
            async with limit:
                await connection.open()
                await _take_turns(caller, connection)
        finally:
            call.duration_ms = connection.now_ms()
            await connection.close()
            for event in connection.unread():
                if not isinstance(event, Ended) or call.end_reason == "unknown":
                    _record(call, event)
    except Exception as error:
        if limit.expired():
            call.end_reason = "max_duration"
            reason = f"The conversation was still going after {connection.time_limit:g} s. Raise caller.max_duration."
            call.trouble = Trouble(blame="agent" if connection.awaiting_agent else "caller", reason=reason)
        note_trouble(call, error)
    try:
        await connection.finish()
    except Exception as error:
        note_trouble(call, error)
    return call


async def _take_turns(caller: Caller, connection: Connection) -> None:
    call, dropped = connection.call, False
    while True:
        match event := await connection.receive():
            case Exception():
                raise event
            case CallersTurn():
                connection.awaiting_agent = False
                step = await caller.next(call)
                connection.awaiting_agent = True
                if connection.ended:  # the agent hung up while the caller was thinking; that event is still to come
                    dropped = isinstance(step, Step) and bool(step.text or step.keypad)
                    continue
                if isinstance(step, Ended):
                    return _record(call, step)
                await connection.send(step)
            case AgentStarted():
                if overlap := caller.cut_in():
                    await connection.send(overlap)
            case KeysWanted():
                event.answer.set_result(await caller.keys(call, event.prompt))
            case _:
                _record(call, event)
                if isinstance(event, Ended):
                    if unsent := caller.unsent() + dropped:
                        call.metadata["unsent_steps"] = unsent
                    return None


def _record(call: Call, event: Event) -> None:
    match event:
        case Turn():
            call.turns.append(event)
        case ToolCall():
            event.turn = len(call.turns)
            call.tool_calls.append(event)
        case KeyPress():
            event.turn = len(call.turns)
            call.keypad.append(event)
        case VariableSet():
            call.variables[event.name] = event.value
        case Ended():
            call.end_reason, call.end_detail = event.reason, event.detail
            call.disposition = event.disposition or call.disposition


def note_trouble(call: Call, error: Exception) -> None:
    if call.end_reason == "unknown":
        call.end_reason = "error"
    call.trouble = call.trouble or trouble_from(error)


def trouble_from(error: BaseException) -> Trouble:
    """Give an exception an owner."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AgentTestError):
        return Trouble(blame=error.blame if isinstance(error, Fault) else "test", reason=str(error))
    logger.debug("An attempt broke", exc_info=error)
    what = shorten(f"{type(error).__name__}: {error}")
    return Trouble(blame="line", reason=f"agenttest itself broke ({what}). Set AGENTTEST_DEBUG=1 to see where.")
