"""What the agent's words say about the call itself: wait, or there is nobody here. The cues are English."""

import re
from functools import lru_cache
from itertools import dropwhile, takewhile

from agenttest_runtime.conversation.call import Call, EndReason
from agenttest_runtime.errors import Fault, shorten
from agenttest_runtime.grading.evidence import folded

_SHORT_TIME = r"(?:moment|second|sec|minute|tick)s?(?! (?!(?:please|while|to|and|as|so|for|here|more|i|let|sir)\b))"
_FIND_OUT = r"(?:double.?)?check(?! in\b| back)|look(?! forward)|see(?! you\b)|pull|find|verify|transfer|connect"
_DO = r"search|(?:take|have) a (?:\w+ )?look|process|run|book|schedule|cancel|update|(?:get|set) (?:that|this|it|your?)"
_DOING = r"(?:checking|looking|searching|pulling|processing|working|booking|verifying)"
_WAIT = re.compile(
    rf"\b(?:(?:one|1|just a|(?:give|allow) me (?:just )?(?:a|a few|two)|(?:wait|take|be|need) a) (?:\w+ )?{_SHORT_TIME}"
    rf"|^(?:\w+,? )?a {_SHORT_TIME}|(?:hold|hang) (?:on(?! to\b)|tight)|hold,? please|mind (?:holding|waiting)"
    r"|please (?:hold|stand by|wait(?! (?:for |at least |up to )?\w+ (?:hour|day|week)))"
    r"|(?:you|you're|you are|call|remain|stay) on (?:a \w+ )?hold"
    r"|(?:bear|bare) with me|(?:hold|stay on) the line|be right (?:back|with you)|(?:first|next) in line"
    rf"|(?:let me|i'll|i will|i'm going to) (?:just |quickly )?(?:{_FIND_OUT}|put you (?:through|on))"
    rf"|(?:let me(?: just| quickly)?|(?:let me|i'll|i will|i'm going to) go ahead and) (?:{_FIND_OUT}|{_DO})"
    rf"|(?:i'm|i am|still) (?:just |still |now )?{_DOING}(?! forward)"
    rf"|(?:^|(?<=, ))(?:just )?{_DOING} (?:the|your|that|this|it|up|on|for)(?!.* (?:is|are|takes?|will|can|costs?)\b)"
    r"|(?:transferring|connecting) (?:you|your call)|(?:checking|looking) (?:that|this|it|now|into)"
    r"|next available (?!appointment|slot|time|da(?:te|y)|opening)\w+(?!.* is\b)|for your patience(?=\W*$))\b"
)
_PADDING = re.compile(r"(?:thanks|thank you|please|okay|ok|almost there|(?:this|it) (?:won't|shouldn't) take long)\W*")
_ASKS_ONLY_THAT = re.compile(r"\b(?:can|could|would|will|do) you (?:please |just )?$")
_ASKS_MORE = re.compile(r", (?:please |just )?(?:tell|give me (?:your|the)|say|enter|provide|spell)\b")
_MOST_WORDS_AFTER = 10
_MOST_IN_ONE_CLAUSE = 20
_ACKNOWLEDGES = re.compile(
    r"(?:(?:sure(?: thing)?|ok(?:ay)?|all ?right|got it|of course|certainly|absolutely|great|perfect|understood"
    r"|i see|let's see|h?m+|u[hm]+)\b\W*){1,3}(?<!\?)"
)
_FAREWELL = re.compile(
    r"\b(?:(?:good)?[ -]?bye|take care(?! of)"
    r"|(?:have an? \w+|enjoy(?: the| your)) (?:rest of (?:your|the) )?(?:day|afternoon|evening|night|weekend|one))\b"
    r"(?:\W+\w+){0,2}(?:\W+(?:and )?thank(?:s| you)(?: \w+){0,5})?[^\w?]*$"
)
_LIVE = re.compile(
    r"\?$|\b(?:how|what) (?:can|may) (?:i|we)\b|\bhere to help\b"
    r"|\b(?:virtual|ai|automated|digital) (?:assistant|agent|receptionist)\b"
    r"|\b(?:press|dial) \w+ (?:for \w+|to \w+),? or\b"
    r"|\bto leave [\w ]*message[\w ]*,? (?:press|dial)\b"
)
_INVITES = re.compile(
    r"\?|\bi can (?:help|assist|take|book|schedule|answer)\b|\b(?:tell|ask) me\b|\b(?:press|dial|say) \w+ (?:for|to)\b"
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
    r"|\b(?:can't|cannot) (?:come|get) to the phone"
    r"|\b(?<!\bor )leave (?:us |me )?(?:a|your) (?:\w+ )?(?:message|name)\b|\bcall (?:back|again)[\w ,]* or leave\b"
    r"|\bthe (?:person|number|subscriber) (?:at extension|you (?:are calling|have called|are trying to))"
    r"|^(?:[\w'.-]+ ){0,3}is (?:currently )?(?:un|not )available\W*$"
)
_NO_NUMBER = re.compile(
    r"^.{0,40}\b(?:number (?:that )?you(?: have|'ve)? (?:dial+ed|called|reached) "
    r"(?:is (?:not|no longer) in service"
    r"|has been disconnected|has not been recogni[sz]ed)|call cannot be completed as dial+ed)"
)


@lru_cache(256)  # several metrics ask about the same turns
def asks_to_wait(text: str) -> bool:
    """Whether the words end on a promise of more, such as "One moment while I check"."""
    sentences = re.split(r"(?<=[.!?…]) ", folded(text))
    if len(sentences) > 1 and _PADDING.fullmatch(sentences[-1]):
        sentences.pop()
    last = sentences[-1]
    for cue in _WAIT.finditer(last):
        rest = last[cue.end() :]
        if last.endswith("?") and not _ASKS_ONLY_THAT.search(last[: cue.start()]):
            continue
        if len(rest.split()) <= (_MOST_WORDS_AFTER if "," in rest else _MOST_IN_ONE_CLAUSE):
            return not _ASKS_MORE.search(rest) and not says_goodbye(last)
    return False


def only_acknowledges(text: str) -> bool:
    """Whether the words are such as "Sure", which an agent says before it has its answer."""
    return bool(_ACKNOWLEDGES.fullmatch(folded(text)))


def says_goodbye(text: str) -> bool:
    return bool(_FAREWELL.search(folded(text)))


def machine(opening: str, *, unprompted: bool) -> EndReason | None:
    """What answered, if the first words of a call are a recording's.

    A person or an agent may also say that someone is away, but then in reply, or with an offer of help.
    """
    words = folded(opening)
    if _NO_NUMBER.search(words):
        return "not_connected"
    if _LIVE.search(words):
        return None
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
