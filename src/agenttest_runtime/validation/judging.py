"""Has the judge find and compare the statements that code could not settle, all in one request."""

from pydantic import Field

from agenttest_runtime.conversation.call import Call
from agenttest_runtime.conversation.transcript import as_data, fenced
from agenttest_runtime.errors import AgentTestError, shorten
from agenttest_runtime.grading.evidence import find_quote, folded
from agenttest_runtime.llm.gateway import MalformedAnswer, MeteredModel
from agenttest_runtime.prompts import prompt
from agenttest_runtime.record import Record
from agenttest_runtime.validation import vocabulary as words
from agenttest_runtime.validation.facts import Fact
from agenttest_runtime.validation.mentions import clauses_of
from agenttest_runtime.validation.statements import Statement


class Claim(Record):
    quote: str = Field(description="Words copied exactly from one turn of the agent.")
    stated: str = Field(description="The value alone, in the agent's words.")
    reasoning: str = ""
    agrees: bool


class Finding(Record):
    label: str
    claims: list[Claim]


class Findings(Record):
    facts: list[Finding]


async def judge_facts(judge: MeteredModel, call: Call, facts: list[Fact]) -> dict[str, list[Statement] | str]:
    """By label: the statements that the judge found, or why its answer cannot be used."""
    results: dict[str, list[Statement] | str] = {}
    for _ in range(2):  # a second request only for what the first left without a usable answer
        left = [fact for fact in facts if not isinstance(results.get(fact.mapping.label), list)]
        if not left:
            break
        try:
            answer = await _ask(judge, call, left)
        except AgentTestError as error:
            results |= {fact.mapping.label: f"The judge failed. {error}" for fact in left}
            if isinstance(error, MalformedAnswer):
                continue
            break
        for fact in left:
            given = [finding for finding in answer.facts if finding.label == fact.mapping.label]
            claims = [claim for finding in given for claim in finding.claims]
            results[fact.mapping.label] = _verified(call, fact, claims) if given else "The judge left it out."
    return results


async def _ask(judge: MeteredModel, call: Call, facts: list[Fact]) -> Findings:
    rows = []
    for fact in facts:
        row = {"label": fact.mapping.label, "meaning": fact.mapping.description, "true_value": fact.truth.value}
        rows.append(fenced(row | ({"earlier_values": fact.truth.earlier} if fact.truth.earlier else {})))
    text = prompt("facts_call", day=f"{call.started_at:%A %Y-%m-%d}", transcript=as_data(call), facts="\n".join(rows))
    return await judge.ask(Findings, prompt("facts"), text, max_tokens=1000 + 300 * len(facts), temperature=0)


def _verified(call: Call, fact: Fact, claims: list[Claim]) -> list[Statement] | str:
    statements = []
    for claim in claims:
        evidence = find_quote(call, claim.quote, "agent")
        if evidence is None:
            return f"The judge's quote \"{shorten(claim.quote, 100)}\" is not among the agent's words."
        compared = _compared(fact, claim)
        statements.append(Statement(claim.agrees if compared is None else compared, claim.stated, evidence))
    return statements


def _compared(fact: Fact, claim: Claim) -> bool | None:
    """The judge says which value is the fact's. Where code can compare that value, the judge's opinion is not used."""
    clauses = clauses_of(claim.quote)
    quoted = {words.stem(word) for clause in clauses for word in clause.words}
    mentions = [mention for clause in clauses_of(claim.stated) for mention in clause.mentions]
    if len(mentions) != 1 or not fact.could_be(mentions[0]) or folded(claim.stated) not in folded(claim.quote):
        return None
    if not quoted.isdisjoint(words.NEGATIONS | words.HEDGES | words.TIMES):
        return None
    same = [(each, clause) for clause in clauses for each in clause.mentions if each.value == mentions[0].value]
    if same and all(fact.fit(each, clause) != "own" for each, clause in same):
        return None
    return fact.agrees(mentions[0])
