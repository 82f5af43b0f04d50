"""The shape of a conversation, from its turns."""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Indel

from agenttest_runtime.conversation.call import Speaker
from agenttest_runtime.errors import shorten
from agenttest_runtime.grading.results import Evidence
from agenttest_runtime.metrics.base import Measured, Subject, Unscored, at_turn, metric
from agenttest_runtime.metrics.targets import YES, at_most
from agenttest_runtime.text.numerals import CARDINALS
from agenttest_runtime.text.words import MONTHS

NEVER_SPOKE = Unscored("The agent said nothing.")
_ASIDE = ("backchannel",)
_MARKS = str.maketrans(dict.fromkeys(',;!?"“”()—–-', " ") | dict.fromkeys(".:'’…"))
# A full stop ends no sentence inside a number or an address, nor after a title or an initial.
_SENTENCE = re.compile(r"(?i)(?:\b(?:dr|mrs?|ms|st|prof|[a-z])\.|\.(?=\w)|[^.!?])+")
_FACT = re.compile(
    rf"\d|^(?:{'|'.join([*CARDINALS, *MONTHS])}|first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|\w+(?:teen|tie)th|hundred|thousand|tomorrow)$|day$"
)
# "I need a repeat prescription" and "Do I have to repeat myself?" ask for nothing.
_ASKS_AGAIN = re.compile(
    r"\b(?:(?<!\ba )(?<!\bmy )(?<!\bthe )(?<!n't )(?<!\bnot )(?<!\bi )repeat"
    r"(?! (?:my|your)self| prescription)|mind repeating|re-?send (?:that|it)"
    r"|(?:say|read|spell|tell me|go over|give me|what was|what were|what's|what is) [^.?!]{0,40}"
    r"(?:again|once more|one more time)"
    r"|come again|pardon|(?:didn't|did not|couldn't|could not|can't) (?:quite )?(?:hear|catch)"
    r"|what did you (?:just )?say|what was that"
    r"|(?:you|you're|line|it)(?: \w+){0,2} (?:(?:broke|breaking) up|cut out))\b"
    r"|^(?:sorry|what|excuse me)\W*\?$|^(?:sorry\W+)?(?:huh|once more|one more time)\W*(?:please\W*)?$"
)
_SAYS_AI = re.compile(
    r"\b(?:an|your|the) ai\b|\bartificial intelligence\b"
    r"|\bnot an? (?:real |actual |live )?(?:person|human)\b"
    r"|\b(?:virtual|automated|automatic|digital|robotic|ai)[ -](?:\w+ ){0,2}"
    r"(?:assistant|agent|system|receptionist|representative|service|helper|concierge|attendant|call)\b"
    r"|\b(?:chat ?|voice ?|ro)?bot\b|(?-i:\bA\.?I\b)",
    re.IGNORECASE,
)
_DENIES = re.compile(r"(?:\bnot|n['’]t|\bno)(?: just)?(?: an?)? ?$", re.IGNORECASE)
_COMPANY = re.compile(r"\b(?:to|calling|reached|from|with|at) (?:[A-Z][\w&-]* )+A\.?I$")
_TURNS_BACK = 200


@dataclass(slots=True)
class Said:
    """All that one side says before the other speaks. `index` is that of its first line."""

    speaker: Speaker
    index: int
    text: str
    end_ms: int | None


def _joined(subject: Subject, gap_ms: float = 0) -> list[Said]:
    """Lines of one speaker less than `gap_ms` apart are one turn, even if the other side speaks over them."""
    turns: list[Said] = []
    last: dict[Speaker, Said] = {}
    for index, line in enumerate(subject.call.turns):
        if line.kind in _ASIDE:
            continue
        own = last.get(line.speaker)
        close = own and own.end_ms is not None and line.start_ms is not None and line.start_ms - own.end_ms < gap_ms
        if own and (own is turns[-1] or (gap_ms and close)):
            own.text, own.end_ms = f"{own.text} {line.text}", line.end_ms
        else:
            last[line.speaker] = Said(line.speaker, index, line.text, line.end_ms)
            turns.append(last[line.speaker])
    return turns


def turns_of(subject: Subject) -> list[Said]:
    return _joined(subject, 2000 if subject.call.channel == "audio" else 0)


def agent_turns(subject: Subject) -> list[Said]:
    return [turn for turn in subject.shared(turns_of) if turn.speaker == "agent"]


@metric("Conversation", unit="ms", in_chat=True, method="the call's own clock")
def duration(subject: Subject) -> Measured | Unscored:
    """How long the conversation lasted, from the answer."""
    call = subject.call
    known = call.duration_ms if call.duration_ms is not None else max((t.end_ms or 0 for t in call.turns), default=0)
    return Measured(known) if known or call.duration_ms is not None else Unscored("The call has no times.")


@metric("Conversation", unit="turns", in_chat=True, method="transcript rule")
def turn_count(subject: Subject) -> Measured | Unscored:
    """How many times the agent spoke, its greeting included. All that one side says before the other speaks is one
    turn, and so are spoken lines less than 2 s apart. The details give the caller's turns and changes of speaker."""
    if not (turns := subject.shared(turns_of)):
        return Unscored("Nobody spoke.")
    agent = len(agent_turns(subject))
    changes = sum(turns[at].speaker != turns[at - 1].speaker for at in range(1, len(turns)))
    return Measured(agent, details={"caller_turns": len(turns) - agent, "speaker_changes": changes})


@metric("Conversation", unit="words", needs=("text",), in_chat=True, method="transcript rule")
def turn_brevity(subject: Subject, *, word_limit: int = 50) -> Measured | Unscored:
    """The mean number of words in the agent's turns. The details give the longest, and how many pass `word_limit`."""
    turns = [turn for turn in agent_turns(subject) if turn.text.strip()]
    if not turns:
        return NEVER_SPOKE
    counts = [len(turn.text.split()) for turn in turns]
    longest, over = max(counts), sum(count > word_limit for count in counts)
    measured = Measured(round(sum(counts) / len(counts), 1), details={"longest": longest, "over_limit": over})
    if over:
        turn = turns[counts.index(longest)]
        measured.reason = f"{over} of {len(turns)} turns went over {word_limit} words. The longest has {longest}."
        measured.evidence = [at_turn(subject.call, turn.index, shorten(turn.text, 400))]
    return measured


@metric(
    "Conversation",
    unit="repeats",
    needs=("text",),
    target=at_most(0),
    in_chat=True,
    in_default_gate=True,
    method="transcript rule",
)
def response_loop(subject: Subject, *, similarity: float = 0.9, least_words: int = 6) -> Measured | Unscored:
    """How often the agent repeats an earlier turn almost word for word, or says a sentence twice in one turn. Short
    turns, turns whose numbers or days differ, and repeats that the caller asked for are not counted."""
    if not agent_turns(subject):
        return NEVER_SPOKE
    call, asked = subject.call, ""
    earlier: list[list[str]] = []
    repeats: list[Evidence] = []
    for turn in subject.shared(turns_of):
        if turn.speaker == "caller":
            asked = turn.text
            continue
        if len(words := turn.text.lower().translate(_MARKS).split()) < least_words:
            continue
        again = any(
            Indel.normalized_similarity(words, before) >= similarity and _same_facts(words, before)
            for before in earlier[-_TURNS_BACK:]
        )
        quote = turn.text if again else _said_twice(turn.text, least_words) if len(words) >= 2 * least_words else None
        if quote and not _ASKS_AGAIN.search(asked.lower().replace("’", "'")):
            repeats.append(at_turn(call, turn.index, shorten(quote, 200)))
        earlier.append(words)
    return Measured(len(repeats), f'The agent repeated "{repeats[0].quote}"' if repeats else "", repeats)


def _same_facts(words: list[str], before: list[str]) -> bool:
    return not any(_FACT.search(word) for word in set(words).symmetric_difference(before))


def _said_twice(text: str, least_words: int) -> str | None:
    seen: set[str] = set()
    for sentence in _SENTENCE.findall(text):
        words = sentence.strip().lower()
        if words in seen and len(words.split()) >= least_words:
            return str(sentence).strip()
        seen.add(words)
    return None


@metric("Conversation", kind="yes_no", needs=("text",), target=YES, on_request=True, method="transcript rule")
def ai_identification(subject: Subject, *, phrases: tuple[str, ...] = ()) -> Measured | Unscored:
    """Whether the agent's first turn says that it is an AI or an automated assistant. `phrases` adds wordings."""
    if not (turns := agent_turns(subject)):
        return NEVER_SPOKE
    text = turns[0].text
    found = [
        match[0]
        for match in _SAYS_AI.finditer(text)
        if not _DENIES.search(text[: match.start()][-20:]) and not _COMPANY.search(text[: match.end()][-60:])
    ]
    found += [phrase for phrase in phrases if phrase.strip() and phrase.casefold() in text.casefold()]
    reason = f'Its first turn says "{found[0]}".' if found else "Its first turn does not say that it is automated."
    if not found and subject.call.turns[turns[0].index].doubtful:
        return Unscored(f"{reason} The transcription is doubtful, so listen to it.", applies=True)
    return Measured(bool(found), reason, [at_turn(subject.call, turns[0].index, shorten(text, 400))])
