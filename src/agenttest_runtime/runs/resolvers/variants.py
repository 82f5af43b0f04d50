"""A test once for each of its suite's personas, voices and noises."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import product
from math import prod

from agenttest_runtime.definitions.caller import CallerSpec
from agenttest_runtime.definitions.kinds.persona import Persona
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.runs.job import Case
from agenttest_runtime.runs.plan import MULTIPLIERS, RESOLVERS

MAX_VARIANTS = 10_000


def _choices(case: Case, suite: Suite) -> dict[str, list[str]]:
    """Only what could change the conversation multiplies it: sound needs audio, and a script says the same anyway."""
    audio = bool(suite.personas or suite.voices or suite.noises) and case.connection.abilities(case).audio
    choices = {
        "persona": suite.personas if audio or case.test.caller.goal else [],
        "voice": suite.voices if audio else [],
        "noise": suite.noises if audio else [],
    }
    choices = {key: list(dict.fromkeys(names)) for key, names in choices.items() if names}
    if prod(map(len, choices.values())) > MAX_VARIANTS:
        raise DefinitionError(f"The suite makes over {MAX_VARIANTS:,} variants of a test. List fewer.")
    return choices


@MULTIPLIERS.register("variants")
def count_variants(case: Case, suite: Suite, workspace: Workspace) -> int:
    return prod(map(len, _choices(case, suite).values()))


@RESOLVERS.register("05 variants")
def variants(case: Case, suite: Suite, workspace: Workspace) -> Iterator[Case]:
    own = caller = case.test.caller
    if own.persona and (named := _named(own.persona, workspace, case.agent_name)):
        caller = _playing(own.changed(persona=None), named, overrule=False)
    choices = _choices(case, suite)
    for names in product(*choices.values()):
        variant, varied = dict(zip(choices, names, strict=True)), caller
        if "persona" in variant:
            varied = _playing(varied, workspace.read(Persona, case.agent_name, variant["persona"]), overrule=True)
        if sound := {key: name for key, name in variant.items() if key != "persona"}:
            varied = varied.changed(**sound)
        yield (
            case
            if varied is own
            else case.changed(test=case.test.changed(caller=varied), variant=case.variant | variant)
        )


def _named(text: str, workspace: Workspace, agent: str) -> Persona | None:
    """The persona whose id this is. One word that is nearly an id is a slip, and not a description."""
    if len(text.split()) > 1:
        return None
    if get_close_matches(text, workspace.names(Persona, agent), cutoff=0.8):
        return workspace.read(Persona, agent, text)
    return None


def _playing(caller: CallerSpec, persona: Persona, overrule: bool) -> CallerSpec:
    """The persona adds to what the test's caller knows. A suite's persona also overrules how the caller sounds."""
    texts = {
        "persona": (caller.persona, persona.description),
        "instructions": (caller.instructions, persona.instructions),
    }
    changes: dict[str, object] = {key: "\n".join(filter(None, parts)) or None for key, parts in texts.items()}
    for key in ("voice", "noise", "response_delay"):
        if getattr(persona, key) and (overrule or not getattr(caller, key)):
            changes[key] = getattr(persona, key)
    if any(len(str(changes[key])) > 4000 for key in texts):
        raise DefinitionError("The test's caller and the persona have over 4,000 characters together. Shorten one.")
    return caller.changed(**changes)
