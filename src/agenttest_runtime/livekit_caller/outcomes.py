"""Why a call was not connected, in plain words."""

from typing import TYPE_CHECKING

from agenttest_runtime.conversation.call import EndReason
from agenttest_runtime.errors import shorten
from agenttest_runtime.voice.line import NotConnected

if TYPE_CHECKING:
    from livekit.api import ServerError

    from agenttest_runtime.connections.sip import SipSpec

_LOGIN = "Check the trunk's username and password"
_NUMBER = "Check the number"
_CODES: dict[tuple[int, ...], tuple[EndReason, str, str]] = {
    (486, 600): ("busy", "The line was busy", "Try again, or place fewer calls at once"),
    (408, 480, 487): ("no_answer", "Nobody answered", "Check that the agent is running"),
    (603, 607, 608): ("not_connected", "The call was declined", "Check that the agent takes calls from our number"),
    (401, 407): ("not_connected", "The trunk did not accept our login", _LOGIN),
    (402,): ("not_connected", "The carrier wants payment", "Check the account's balance"),
    (403,): ("not_connected", "The trunk forbade the call", f"{_LOGIN}, and that `from` is a number of yours"),
    (404, 410, 604): ("not_connected", "There is no such number", _NUMBER),
    (484, 485): ("not_connected", "The number is incomplete", _NUMBER),
    (300, 301, 302, 305, 380): ("not_connected", "The number has moved", "Dial the new one"),
    (415, 488, 606): ("not_connected", "The far end does not take our audio", "Check `codec`, and its encryption"),
    (503,): ("not_connected", "The far end is unavailable or full", "Try again, or place fewer calls at once"),
}
_OTHER: tuple[EndReason, str, str] = ("not_connected", "The far end refused the call", "See the carrier's call log")
_FULL = (486, 503, 600)


def not_connected(error: ServerError, spec: SipSpec, *, rang: bool) -> NotConnected | None:
    """None if the error is about the request to LiveKit, and not about the call."""
    said = error.message.lower()
    if code := int(error.metadata.get("sip_status_code", 0)):
        return _refused(code, error.metadata.get("sip_status", ""))
    if "cpu exhausted" in said:
        reason = "Our LiveKit SIP service has no CPU to spare, so the agent was not called."
        advice = "Place fewer calls at once, or give it a larger machine."
        return NotConnected("not_connected", f"{reason} {advice}", capacity=True, ours=True)
    if error.code in ("canceled", "deadline_exceeded"):
        if rang:
            advice = "Check that the agent is running, or raise ring_timeout."
            return NotConnected("no_answer", f"It rang for {spec.ring_timeout:g} s and nobody answered. {advice}")
        advice = "Check the address, and that LiveKit can reach it."
        return NotConnected("not_connected", f"{spec.destination()} never rang: nothing responded. {advice}")
    if "auth" in said and error.status not in (401, 403):
        return NotConnected("not_connected", f"The trunk did not accept our login. {_LOGIN}.")
    return None


def _refused(code: int, phrase: str) -> NotConnected:
    status = f"SIP {code} {shorten(phrase, 80)}".strip()
    if code // 100 == 5 and "limit" in phrase.lower():
        advice = "Lower calls_per_second, or place fewer calls at once."
        reason = f"Our carrier's limit on calls was reached ({status}). {advice}"
        return NotConnected("not_connected", reason, capacity=True, ours=True)
    end_reason, what, advice = next((meaning for codes, meaning in _CODES.items() if code in codes), _OTHER)
    return NotConnected(end_reason, f"{what} ({status}). {advice}.", capacity=code in _FULL)
