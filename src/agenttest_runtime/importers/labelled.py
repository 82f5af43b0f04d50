"""Transcripts in plain text: `Agent: ...` lines with or without times, WebVTT, SRT and STM."""

import re
from collections import Counter
from dataclasses import dataclass, field

from agenttest_runtime.conversation.call import Speaker, Turn
from agenttest_runtime.errors import shorten
from agenttest_runtime.importers.building import CallBuilder, Unreadable, millis, reading, speaker_of

_CLOCK = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d{1,3})?"
_TIME = rf"(?:{_CLOCK}|\d{{1,5}}(?:\.\d{{1,3}})?s?)"
_SPAN = rf"{_TIME}(?: ?(?:-->|-|–) ?{_TIME})?"
_LINE = re.compile(
    rf"(?:[-*>] )?(?:[\[(](?P<before>{_SPAN})[\])] ?|(?P<bare>{_CLOCK}) (?:- )?)?[*_\[]{{0,2}}"
    rf"(?P<label>[^\W\d_][\w .'’-]{{0,39}}?)[*_\]]{{0,2}}(?: ?[\[(](?P<after>[^\])]{{1,40}})[\])])?[*_]{{0,2}}"
    r" ?[:：](?:\*\*|__)?(?P<text>.*)"
)
_CUE = re.compile(rf"({_CLOCK} --> {_CLOCK}).*")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^>]{1,40})>")
_STM = re.compile(r"\S+ \S+ (\S+) (\d+\.\d+) (\d+\.\d+) (?:<[^>]*> )?(.*)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m|\ufeff")
_NOT_SPOKEN = ("system", "tool")
_THIRD = "seems to have a third speaker, {}. Label those turns Agent: or Caller:, or take them out."
_SOMEONE = re.compile(
    r"(?i)(?:\w+ )?(?:supervisor|manager|specialist|interpreter|ivr|speaker|nurse|doctor|technician|agent"
    r"|representative)(?: ?\d+)?"
)


@dataclass
class _Said:
    speaker: Speaker | None
    times: str | None
    lines: list[str] = field(default_factory=list)


def read_labelled(text: str, source: str, agent_speaker: str | None = None) -> list[Turn]:
    """`agent_speaker` is the agent's label, where labels are people's names."""
    builder = CallBuilder()
    with reading(source):
        add_labelled(builder, text, agent_speaker)
    return builder.call.turns


def add_labelled(builder: CallBuilder, text: str, agent_speaker: str | None = None) -> None:
    lines = _plain_lines(text)
    matches = [_LINE.fullmatch(line) for line, _ in lines]
    speakers = _speakers([match["label"] for match in matches if match], agent_speaker)
    said: list[_Said] = []
    within_callers: Counter[str] = Counter()
    for (line, cue), match in zip(lines, matches, strict=True):
        if match and match["label"] in speakers:
            after = match["after"] if re.fullmatch(_SPAN, match["after"] or "") else None
            times = cue or match["before"] or match["bare"] or after
            said.append(_Said(speakers[match["label"]], times, [match["text"].strip()]))
        elif said and cue:
            said.append(_Said(said[-1].speaker, cue, [line]))
        elif said:
            said[-1].lines.append(line)
            if match and said[-1].speaker == "caller":
                within_callers[match["label"]] += 1
    for label, times_seen in within_callers.most_common(1):
        if times_seen > 1:
            raise Unreadable(_THIRD.format(label))
    for each in said:
        start, end, *_ = [*map(_ms, re.findall(_TIME, each.times or "")), None, None]
        if each.speaker:
            builder.says(each.speaker, "\n".join(each.lines), start_ms=start, end_ms=end)


def _plain_lines(text: str) -> list[tuple[str, str | None]]:
    """Each line as `Label: text`, with the times of the subtitle or segment that it opens."""
    raw = [line for line in (" ".join(line.split()) for line in _COLOUR.sub("", text).splitlines()) if line]
    cues = [_CUE.fullmatch(line) for line in raw]
    lines: list[tuple[str, str | None]] = []
    for line, before, cue, after in zip(raw, [None, *cues], cues, [*cues[1:], None], strict=False):
        if cue or (after and not before and re.fullmatch(r"[\w/-]*\d[\w/-]*", line)):  # a cue's times, or its id
            continue
        if stm := _STM.fullmatch(line) if not _LINE.fullmatch(line) or _STM.fullmatch(raw[0]) else None:
            lines.append((f"{stm[1]}: {stm[4]}", f"{stm[2]}-{stm[3]}"))
        else:
            lines.append((_VOICE.sub(r"\1: ", line).replace("</v>", ""), before[1] if before else None))
    return lines


def _speakers(labels: list[str], agent_speaker: str | None) -> dict[str, Speaker | None]:
    """Who each label is. A label that is left out, such as `Total:`, is part of what someone said."""
    numbered = {label: who for label in set(labels) if (who := speaker_of(label.rstrip("0123456789 ")))}
    both_sides = len(set(numbered.values())) == 2  # else Agent 1 may be talking to Agent 2
    known: dict[str, Speaker | None] = {
        label: who for label, who in numbered.items() if both_sides or speaker_of(label)
    }
    known |= {label: "agent" for label in set(labels) if label.casefold() == (agent_speaker or "").casefold()}
    silent = {label: None for label in labels if label.casefold() in _NOT_SPOKEN}
    others = [label for label in dict.fromkeys(labels) if label not in known and label not in silent]
    sides = set(known.values())
    if len(sides) == 2 and (third := next(filter(_SOMEONE.fullmatch, others), None)):
        raise Unreadable(_THIRD.format(third))
    if len(sides) == 2 or (sides and not others):
        return known | silent
    if sides:
        started = set(labels[min(map(labels.index, known)) :])
        names = [label for label in others if label in started] or others[-1:]
        if len(names) == 1:
            return known | silent | {names[0]: "caller" if "agent" in sides else "agent"}
    if not labels:
        raise Unreadable("is not a known export, and has no speaker labels. Start each turn with Agent: or Caller:.")
    raise Unreadable(
        f"does not say which of {shorten(', '.join([*known, *others][:6]))} is the agent and which the caller. "
        "Label them Agent: and Caller:, or give the agent's label as agent_speaker."
    )


def _ms(time: str) -> int | None:
    units = reversed(time.rstrip("s").replace(",", ".").split(":"))
    return millis(sum(float(unit) * 60**place for place, unit in enumerate(units)))
