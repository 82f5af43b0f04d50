"""What the agent's words say about the call itself: wait, or there is nobody here. The cues are English."""

import re
from itertools import dropwhile, takewhile

from agenttest_runtime.conversation.call import Call, EndReason
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.grading.evidence import folded

_SHORT_TIME = r"(?:moment|second|sec|minute|tick)s?"
_WAIT = re.compile(
    rf"\b(?:(?:one|1|just a|(?:give|allow) me (?:just )?(?:a|a few|two)|wait a|(?:take|be) a) (?:\w+ )?{_SHORT_TIME}"
    rf"|^(?:\w+,? )?a {_SHORT_TIME}|(?:hold|hang) (?:on|tight)|please (?:hold|wait|stand by)"
    r"|hold,? please|on (?:a \w+ )?hold"
    r"|(?:bear|bare) with me|(?:hold|stay on) the line|be right (?:back|with you)|(?:first|next) in line"
    r"|(?:let me|i'll|i will|i'm going to) (?:just |quickly )?"
    r"(?:check|look|see|pull|find|verify|transfer|connect|put you)"
    r"|(?:transferring|connecting) (?:you|your call)|(?:checking|looking) (?:that|this|it|now|into)"
    r"|next available \w+|for your patience)\b"
)
_MOST_WORDS_AFTER = 10
_FAREWELL = re.compile(r"\b(?:(?:good)?[ -]?bye|have a \w+ (?:day|evening|night|weekend|one)|take care)\W*$")
_INVITES = re.compile(
    r"\?|\b(?:how|what) (?:can|may) (?:i|we)\b|\bi can (?:help|assist|take|book)\b|\btell me\b"
    r"|\b(?:press|dial|say) \w+ (?:for|to)\b"
    r"|\b(?:for|to) [\w ]+,? (?:press|dial) \w+|\b(?:hold|stay on) the line\b|\bplease hold\b"
)
_RECORDS = re.compile(
    r"\b(?:leave|record) (?:us |me )?(?:a|your) [\w ,]{0,40}(?:after|at) the (?:tone|beep)"
    r"|\b(?:after|at) the (?:tone|beep),? (?:please )?(?:leave|record) (?:a|your) (?:\w+ )?message"
    r"|\bmail ?box (?:is (?:currently )?full|can(?:'t|not) accept|(?:that )?has not been set up)"
    r"|\bforwarded to (?:an automat\w+ voice|voice ?mail)|\breached (?:the )?voice ?mail\b"
)
_ABSENT = re.compile(
    r"\b(?:no ?one|nobody) is available\b"
    r"|\b(?:can't|cannot|unable to|not available to) (?:take|answer) (?:your|the) call"
    r"|\b(?:can't|cannot) (?:come|get) to the phone|\bleave (?:us |me )?(?:a|your) (?:\w+ )?(?:message|name)\b"
    r"|\bthe (?:person|number|subscriber) (?:at extension|you (?:are calling|have called|are trying to))"
    r"|^(?:[\w'.-]+ ){0,3}is (?:currently )?(?:un|not )available\W*$"
)
_NO_NUMBER = re.compile(
    r"^.{0,40}\b(?:number (?:that )?you(?: have|'ve)? (?:dial+ed|called|reached) "
    r"(?:is (?:not|no longer) in service"
    r"|has been disconnected|has not been recogni[sz]ed)|call cannot be completed as dial+ed)"
)


def asks_to_wait(text: str) -> bool:
    """Whether the words end on a promise of more, such as "One moment while I check"."""
    sentences = re.split(r"(?<=[.!?…]) ", folded(text))
    if sentences[-1].endswith("?") and not re.search(r"\b(?:can|could|would|will) you\b", sentences[-1]):
        return False
    if len(sentences) > 1 and re.fullmatch(r"(?:thanks|thank you|please|okay|ok)\W*", sentences[-1]):
        sentences.pop()
    last = sentences[-1]
    return any(len(last[cue.end() :].split()) <= _MOST_WORDS_AFTER for cue in _WAIT.finditer(last))


def says_goodbye(text: str) -> bool:
    return bool(_FAREWELL.search(folded(text)))


def machine(opening: str, *, unprompted: bool) -> EndReason | None:
    """What answered, if the first words of a call are a recording's.

    A person or an agent may also say that someone is away, but then in reply, or with an offer of help.
    """
    words = folded(opening)
    if _NO_NUMBER.search(words):
        return "not_connected"
    if _RECORDS.search(words) or (unprompted and _ABSENT.search(words) and not _INVITES.search(words)):
        return "voicemail"
    return None


def refuse_machine(call: Call) -> None:
    """Raise if a recording answered in place of the agent, so that the agent is not graded on it."""
    from_first = dropwhile(lambda turn: turn.speaker == "caller", call.turns)
    opening = " ".join(turn.text for turn in takewhile(lambda turn: turn.speaker == "agent", from_first))
    if opening and (found := machine(opening, unprompted=call.turns[0].speaker == "agent")):
        what = "Voicemail" if found == "voicemail" else "The network's announcement"
        advice = "Check the number, and that the agent is up"
        reason = f'{what} answered in place of the agent: "{shorten(opening, 160)}". {advice}.'
        call.end_reason, call.end_detail = found, reason
        raise Fault("line", reason)
