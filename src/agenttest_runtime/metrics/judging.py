"""Putting a call's judged metrics to the judge, together, and verifying what it quotes."""

import asyncio
from dataclasses import replace
from functools import lru_cache
from itertools import batched
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field, create_model

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.transcript import as_data, fenced
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.grading.evidence import find_quote
from agenttest_runtime.llm.gateway import MalformedAnswer, MeteredModel
from agenttest_runtime.llm.usage import Usage
from agenttest_runtime.metrics.base import Measured, Question, Subject, Unscored
from agenttest_runtime.metrics.computing import find, result_of
from agenttest_runtime.metrics.selection import Selection
from agenttest_runtime.metrics.targets import shown
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record

if TYPE_CHECKING:
    from agenttest_runtime.runtime import Scope

NO_JUDGE = "No judge is configured. Set ANTHROPIC_API_KEY, or [models] judge in agenttest.toml."
MOST_IN_A_REQUEST = 32
PROSODY = ("words_per_minute", "speech_tempo", "pauses", "average_pitch", "natural_tone", "mean_opinion_score")

Answers = dict[str, Measured | Unscored]


class Rating(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    metric: str = Field(description="The metric's id.")
    reasoning: str
    quote: str = Field(default="", description="Words copied exactly from one turn or tool call.")
    rests_on_absence: bool = Field(default=False, description="The answer rests on something not being said or done.")
    answer: str
    confidence: Literal["low", "medium", "high"] = "medium"
    advice: str = Field(default="", description="Where you find fault: one change to the agent that would remove it.")


class Ratings(Record):
    ratings: list[Rating]


@lru_cache(maxsize=64)
def _ratings_among(choices: frozenset[str]) -> type[Ratings]:
    """A server that enforces the schema then allows no other answer, which a small model needs."""
    answer = (str, Field(json_schema_extra={"enum": [*sorted(choices)]}))
    rating = create_model("Rating", __base__=Rating, answer=answer)
    ratings: Any = GenericAlias(list, rating)
    return create_model("Ratings", __base__=Ratings, ratings=ratings)


async def judge_metrics(subject: Subject, selection: Selection, scope: Scope, usage: Usage) -> None:
    """Add the metrics that were asked for and that code did not settle to the subject's results."""
    questions: dict[str, Question] = {}
    for name, metric in selection.asked.items():
        if name not in subject.results and not metric.late:
            if isinstance(found := find(metric, subject, selection.settings.get(name)), Question):
                questions[name] = found
            else:
                subject.results[name] = result_of(metric, found, selection.settings.get(name))
    judge = scope.optional_model("judge", usage)
    listener = scope.optional_model("audio_judge", usage) if subject.call.recording else None
    heard = {name: each for name, each in questions.items() if each.listens and listener}
    custom = {name: each for name, each in questions.items() if name in selection.custom}
    rest = [(name, each) for name, each in questions.items() if name not in heard and name not in custom]
    requests = [_listen(listener, subject, heard)] if listener and heard else []
    # A custom metric is shown the transcript and nothing else.
    for group, background in ((rest, True), (list(custom.items()), False)):
        for some in map(dict, batched(group, MOST_IN_A_REQUEST, strict=False)):
            requests.append(_ask(judge, subject.call, some, _background(subject, some) if background else ""))
    for answers in await asyncio.gather(*requests):
        for name, answer in answers.items():
            subject.results[name] = result_of(selection.asked[name], answer, selection.settings.get(name))


async def _listen(listener: MeteredModel, subject: Subject, questions: dict[str, Question]) -> Answers:
    from agenttest_runtime.metrics.listening import excerpt

    try:
        wav, note = await asyncio.to_thread(excerpt, subject)
    except AgentTestError as error:
        return dict.fromkeys(questions, Unscored(str(error), applies=True))
    return await _ask(listener, subject.call, questions, note, wav)


def _background(subject: Subject, questions: dict[str, Question]) -> str:
    expected, results = subject.expected, subject.results
    known: dict[str, object] = {"agent_instructions": expected.instructions, "caller_goal": expected.goal}
    if any(question.listens for question in questions.values()):
        known["agent_voice_as_measured"] = {
            name: shown(value, results[name].unit)
            for name in PROSODY
            if name in results and (value := results[name].value) is not None
        }
    return fenced({name: value for name, value in known.items() if value})


async def _ask(
    judge: MeteredModel | None, call: Call, questions: dict[str, Question], background: str, wav: bytes | None = None
) -> Answers:
    if judge is None:
        return {name: each.unaided or Unscored(NO_JUDGE, applies=True) for name, each in questions.items()}
    answers: Answers = {}
    for _ in range(2):  # a second request only for what the first left without a usable answer
        if not (left := {name: q for name, q in questions.items() if not isinstance(answers.get(name), Measured)}):
            break
        ids = {each.wording: name for name, each in left.items()}  # the same is asked once
        listed = "\n\n".join(f"id: {fenced(name)}\n{wording}" for wording, name in ids.items())
        text = prompt("metric_call", background=background or "{}", transcript=as_data(call), metrics=listed)
        if faults := {name: answers[name].reason for name in ids.values() if name in answers}:
            text += f"\n\n{prompt('judge_correction', faults=fenced(faults))}"
        choices = [each.choices for each in left.values()]
        form = _ratings_among(frozenset().union(*choices)) if all(choices) else Ratings
        try:
            room = 500 + 300 * len(left) + 8 * len(call.turns)
            given = await judge.ask(form, prompt("metric_judge"), text, max_tokens=room, temperature=0, wav=wav)
        except AgentTestError as error:
            answers |= dict.fromkeys(left, Unscored(f"The judge failed. {error}", applies=True))
            if isinstance(error, MalformedAnswer):
                continue
            break
        for name, question in left.items():
            asked_as = ids[question.wording]
            heard = "the recording" if wav else "the transcript"
            heard += " and measured prosody" if question.listens and call.recording and not wav else ""
            ratings = [rating for rating in given.ratings if rating.metric.strip('"') == asked_as]
            answers[name] = _verified(call, question, ratings, f"judged by {judge.name} from {heard}", bool(wav))
    return {
        name: answer if isinstance(answer, Measured) else questions[name].unaided or answer
        for name, answer in answers.items()
    }


def _verified(call: Call, question: Question, ratings: list[Rating], method: str, heard: bool) -> Measured | Unscored:
    """The answer, if it is one of those allowed and its evidence holds."""
    said = {rating.answer.casefold().strip(" .%\"'") for rating in ratings}
    if len(said) != 1:
        return Unscored("The judge gave no single answer.", applies=True)
    rating = ratings[0]
    if (measured := question.read(said.pop())) is None:
        return Unscored(f'The judge answered "{shorten(rating.answer, 60)}", not {question.form}.', applies=True)
    accuses = question.catches is not None and measured.value != question.catches and not measured.evidence
    evidence = find_quote(call, rating.quote)
    if accuses and evidence and evidence.tool_call is None:
        evidence = find_quote(call, rating.quote, "agent")
    if rating.quote.strip() and evidence is None:
        whose = "the agent's words" if accuses else "the call"
        return Unscored(f'The quote "{shorten(rating.quote, 100)}" is not in {whose}, which voids the grade.', True)
    excused = rating.rests_on_absence or question.catches is not None or question.listens or heard
    if evidence is None and (accuses or not excused):
        return Unscored("The grade came with no quote to back it.", applies=True)
    advice = {"advice": shorten(rating.advice, 300)} if rating.advice else {}
    return replace(
        measured,
        reason=f"{measured.reason} {shorten(rating.reasoning, 600)}".strip(),
        evidence=[*([evidence] if evidence else []), *measured.evidence],
        details={**measured.details, "confidence": rating.confidence, **advice},
        method=method,
    )
