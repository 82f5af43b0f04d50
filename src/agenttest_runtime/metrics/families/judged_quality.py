"""How well the agent converses, and whether it gets its facts right."""

from agenttest_runtime.metrics.asking import on_scale, one_of, rubric, yes_or_no
from agenttest_runtime.metrics.base import Finding, Measured, Need, Question, Subject, Unscored, metric
from agenttest_runtime.metrics.targets import YES, at_least

TEXT: tuple[Need, ...] = ("text",)
NO_INSTRUCTIONS = Unscored("The agent's instructions are not known. Give the agent a `prompt`.")


def _from_0_to_1(name: str) -> Question:
    return on_scale(rubric(name), 0, 100, lambda value: Measured(value / 100))


MOODS = ("positive", "neutral", "negative")
TONES = ("rude", "polite", "encouraging", "professional")


@metric("Conversation", kind="label", needs=TEXT, judged=True, labels=MOODS)
def user_sentiment(subject: Subject) -> Question:
    """The caller's mood over the call: positive, neutral or negative. A simulated caller's is part of its role."""
    return one_of(rubric("user_sentiment"), {mood: mood for mood in MOODS})


@metric("Conversation", kind="label", needs=TEXT, judged=True, labels=TONES)
def transcript_sentiment(subject: Subject) -> Question:
    """The strongest tone in the agent's words: rude, polite, encouraging or professional. The details score each."""

    def read(answer: str) -> Measured | None:
        given = [part.strip() for part in answer.split(",")]
        if len(given) != len(TONES) or not all(
            part.isdecimal() and len(part) < 4 and int(part) <= 100 for part in given
        ):
            return None
        scores = {tone: int(part) / 100 for tone, part in zip(TONES, given, strict=True)}
        return Measured(max(scores, key=lambda tone: scores[tone]), details={"scores": scores})

    form = f"four whole numbers from 0 to 100 with commas between them, for {', '.join(TONES)}"
    return Question(rubric("transcript_sentiment"), form, read)


@metric("Conversation", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1))
def context_awareness(subject: Subject) -> Question:
    """How well the agent keeps and uses what was said earlier, from 0 to 1."""
    return _from_0_to_1("context_awareness")


@metric("Conversation", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1))
def conversation_flow(subject: Subject) -> Question:
    """How naturally and coherently the conversation moves forward, from 0 to 1."""
    return _from_0_to_1("conversation_flow")


@metric("Conversation", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1))
def response_quality(subject: Subject) -> Question:
    """How clear and helpful the agent's replies are, from 0 to 1."""
    return _from_0_to_1("response_quality")


@metric("Accuracy", kind="yes_no", needs=TEXT, target=YES, judged=True, in_default_gate=True)
def response_consistency(subject: Subject) -> Question:
    """Whether the agent never contradicts itself on a name, number, amount, date, time or a yes. An open correction
    passes."""
    return yes_or_no(rubric("response_consistency"), catches=True)


@metric("Accuracy", kind="yes_no", needs=TEXT, target=YES, judged=True, in_default_gate=True, scale=(0, 1))
def no_invented_details(subject: Subject) -> Question:
    """Whether every specific fact that the agent gives is supported by the call, its tools or its instructions."""
    return yes_or_no(rubric("no_invented_details"), catches=True)


@metric(
    "Accuracy",
    needs=TEXT,
    target=at_least(4),
    judged=True,
    in_default_gate=True,
    scale=(1, 5),
    not_applicable="the agent has no `prompt`",
)
def faithfulness(subject: Subject) -> Finding:
    """How closely the agent keeps to its instructions and to what the caller said, from 1 to 5."""
    return on_scale(rubric("faithfulness"), 1, 5, catches=5) if subject.expected.instructions else NO_INSTRUCTIONS


@metric("Accuracy", unit="%", needs=TEXT, target=at_least(70), judged=True, in_default_gate=True, scale=(0, 100))
def intent_recognition(subject: Subject) -> Question:
    """How well the agent understood what the caller was trying to do."""
    return on_scale(rubric("intent_recognition"), 0, 100)


@metric("Accuracy", unit="%", needs=TEXT, target=at_least(70), judged=True, scale=(0, 100))
def response_alignment(subject: Subject) -> Question:
    """How well the replies match the caller's questions. It joins `default` when `response_consistency` is off."""
    return on_scale(rubric("response_alignment"), 0, 100)


@metric("Accuracy", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1))
def completeness(subject: Subject) -> Question:
    """How fully the agent addresses all that the caller asked, from 0 to 1."""
    return _from_0_to_1("completeness")


@metric("Accuracy", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1), not_applicable="no file was sent")
def file_handling(subject: Subject) -> Finding:
    """How well the agent deals with files that are uploaded and downloaded, from 0 to 1."""
    if not any(turn.files for turn in subject.call.turns):
        return Unscored("No file was sent.")
    return _from_0_to_1("file_handling")


@metric(
    "Accuracy", needs=TEXT, target=at_least(0.7), judged=True, scale=(0, 1), not_applicable="the agent sent no file"
)
def file_generation(subject: Subject) -> Finding:
    """How well the files that the agent made meet what was asked for, from 0 to 1."""
    if not (files := [file for _, turn in subject.call.said_by("agent") for file in turn.files]):
        return Unscored("The agent sent no file.")
    if not any(file.text for file in files):
        return Unscored("The content of the agent's files could not be read as text.", applies=True)
    return _from_0_to_1("file_generation")
