"""How far the judge agrees with the labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from agenttest_runtime.errors import shorten
from agenttest_runtime.record import Record
from agenttest_runtime.reports.intervals import wilson

SHOWN = 3


@dataclass
class Trial:
    source: str
    should_pass: bool
    status: str
    reason: str
    rating: str | None = None


class Agreement(Record):
    labelled: int
    graded: int = Field(description="The calls that got a grade whose evidence held.")
    agreed: int
    agreement: float = Field(description="Of all that were labelled, so a call with no grade counts against it.")
    interval: tuple[float, float] = Field(description="The 95% interval of the agreement.")
    by_always_guessing: float = Field(description="The agreement of a judge that always gave the commoner label.")
    kappa: float | None = Field(description="Cohen's, over the graded calls: 0 is chance, and 1 is perfect.")
    labelled_fail: int
    false_passes: int
    false_pass_rate: float | None = Field(description="Of the graded calls that were labelled fail.")
    false_fails: int
    by_label: dict[str, dict[str, int]]
    false_pass_examples: list[str]
    not_graded_examples: list[str]

    def reaches(self, least: float) -> bool:
        """Where most labels are alike, a judge that always gives that one agrees often and has judged nothing."""
        by_chance = 0 < self.labelled_fail < self.labelled and (self.kappa or 0) <= 0
        return self.agreement >= least and not (least and by_chance)


def agreement_of(trials: Sequence[Trial]) -> Agreement:
    graded = [trial for trial in trials if trial.status in ("passed", "failed")]
    pairs = Counter((trial.should_pass, trial.status == "passed") for trial in graded)
    agreed, count = pairs[True, True] + pairs[False, False], len(graded)
    bad, passes = pairs[False, True] + pairs[False, False], pairs[True, True] + pairs[False, True]
    chance = ((count - bad) * passes + bad * (count - passes)) / count**2 if count else 1.0
    failing = sum(not trial.should_pass for trial in trials)
    by_label: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        by_label[trial.rating or ("pass" if trial.should_pass else "fail")][trial.status] += 1
    low, high = wilson(agreed, len(trials))
    return Agreement(
        labelled=len(trials),
        graded=count,
        agreed=agreed,
        agreement=round(agreed / len(trials), 3),
        interval=(round(low, 3), round(high, 3)),
        by_always_guessing=round(max(failing, len(trials) - failing) / len(trials), 3),
        kappa=round((agreed / count - chance) / (1 - chance), 3) if chance < 1 else None,
        labelled_fail=failing,
        false_passes=pairs[False, True],
        false_pass_rate=round(pairs[False, True] / bad, 3) if bad else None,
        false_fails=pairs[True, False],
        by_label={label: dict(counts) for label, counts in sorted(by_label.items())},
        false_pass_examples=[t.source for t in graded if t.status == "passed" and not t.should_pass][:SHOWN],
        not_graded_examples=[
            f"{t.source}: {shorten(t.reason, 120)}" for t in trials if t.status not in ("passed", "failed")
        ][:SHOWN],
    )
