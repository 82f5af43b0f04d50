"""Comparing two sets of results, so that noise is not called a regression."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from agenttest_runtime.errors import DefinitionError, shorten
from agenttest_runtime.metrics.base import METRICS
from agenttest_runtime.reports.changes import KINDS, VERDICTS, Change, Comparison, Kind, MetricChange
from agenttest_runtime.reports.intervals import ALPHA, Pair, chance_of_drop, margin, mean
from agenttest_runtime.reports.plain import listed, words
from agenttest_runtime.reports.shown import shown_calls
from agenttest_runtime.reports.sides import Key, Side, Tally
from agenttest_runtime.runs.stamps import split
from agenttest_runtime.store import results
from agenttest_runtime.store.database import Database

PASS_RATE = "pass_rate"
LEAST_SHARE = 0.1
LEAST_MS = 100
REASONS_GIVEN = 200

Values = dict[str, dict[Key, list[float]]]


def compare(database: Database, before: Side, after: Side, unmasked: bool = False) -> Comparison:
    if before.agent != after.agent:
        raise DefinitionError(f"Those are results of {before.agent} and of {after.agent}. Compare one agent's.")
    if before.label == after.label:
        raise DefinitionError(f"Both sides are {after.label}. Give two different runs or versions.")
    old, new = before.tallies, after.tallies
    # A result that is on both sides cannot show a change.
    same = {key: Tally(new[key].repeat) for key in old.keys() & new.keys() if _calls(old[key]) & _calls(new[key])}
    if len(same) == len(new):
        raise DefinitionError(
            f"The results of {after.label} are those of {before.label}, so there is nothing to compare. "
            "Give two runs' ids, or label each deployment's runs with --build."
        )
    new = new | same
    if one_connection := all(len({via for _, via, _ in side}) == 1 for side in (old, new)):
        old, new = ({(test, "", variant): each for (test, _, variant), each in side.items()} for side in (old, new))
    shared = old.keys() & new.keys()
    varying = sum(old[key].mixed or new[key].mixed for key in shared)
    changes = [
        _change(key, kind, old.get(key), new.get(key), one_connection)
        for key in sorted(old.keys() | new.keys())
        if (kind := kind_of(old.get(key), new.get(key), ALPHA / max(1, varying)))
    ]
    changes.sort(key=lambda change: list(KINDS).index(change.change))
    explained = {change.call_id: change for change in changes[:REASONS_GIVEN] if change.call_id}
    for each in shown_calls(database, explained, unmasked):
        explained[each.call.id].reason = shorten(each.grade.reason, 300) or None
    metrics = _metric_changes(database, {key: old[key] for key in shared}, {key: new[key] for key in shared})
    counts = Counter[str](change.change for change in changes)
    counts["still_passing"] = len(old.keys() | new.keys()) - len(changes)
    worse = [words(each.metric) for each in metrics if each.verdict == "worse"]
    unsettled = counts["unchecked"] or not shared
    status = "failed" if counts["newly_failing"] or worse else "incomplete" if unsettled else "passed"
    parts = [f"{counts[kind]:,} {label}" for kind, label in KINDS.items() if counts[kind]]
    summary = f"{', '.join([*parts, format(counts['still_passing'], ',')])} still passing."
    summary += f" Worse: {listed(worse)}." if worse else "" if shared else " The two have no test in common."
    return Comparison(
        status=status,
        agent=after.agent,
        before=before.label,
        after=after.label,
        summary=summary,
        counts=dict(counts),
        metrics=metrics,
        tests=changes,
    )


def _calls(tally: Tally) -> set[str]:
    return {each.id for each in tally.attempts if each.id}


def kind_of(old: Tally | None, new: Tally | None, alpha: float) -> Kind | None:
    """None for a test that passes on both sides."""
    if new is None:
        return "not_run"
    if old is None or not old.judged:  # nothing in the baseline excuses a failure
        return "newly_failing" if new.failures else "added" if new.checked else "unchecked"
    turned = not old.failures and not new.passed
    if new.failures and (turned or chance_of_drop(old.passed, old.judged, new.passed, new.judged) <= alpha):
        return "newly_failing"
    if not new.checked:
        return "unchecked"
    if not new.failures:
        if not old.failures:
            return None
        sure = not old.passed or chance_of_drop(new.passed, new.judged, old.passed, old.judged) <= alpha
        return "fixed" if sure else "flaky"
    return "flaky" if old.passed or new.passed else "still_failing"


def _change(key: Key, kind: Kind, old: Tally | None, new: Tally | None, one_connection: bool) -> Change:
    before, after = (f"{each.passed}/{each.judged}" if each and each.judged else None for each in (old, new))
    change = Change(test=key[0], variant=key[2] or None, change=kind, before=before, after=after)
    change.via = None if one_connection else key[1]
    if new and new.worst:
        change.call_id = new.worst.id
    if old and new and old.worst and new.worst:
        if old.worst.test_hash and old.worst.test_hash != new.worst.test_hash:
            what = (
                "The test" if split(old.worst.test_hash)[0] != split(new.worst.test_hash)[0] else "What the test uses"
            )
            change.note = f"{what} was edited in between."
        elif kind in ("newly_failing", "fixed") and old.judged == new.judged == 1:
            change.note = "One attempt on each side. Repeat it to rule out chance."
    return change


def _values(database: Database, tallies: dict[Key, Tally], units: dict[str, str | None]) -> Values:
    values: Values = defaultdict(lambda: defaultdict(list))
    keys: dict[str, Key] = {}
    for key, tally in tallies.items():
        keys |= {each.id: key for each in tally.attempts}
        if tally.judged:
            values[PASS_RATE][key] = tally.marks
    for call_id, grade in results.grades(database, keys):
        for name, result in grade.metrics.items():
            if result.value is not None and not isinstance(result.value, str):
                yes_no = isinstance(result.value, bool)
                units[name] = "%" if yes_no else result.unit
                values[name][keys[call_id]].append(result.value * (100 if yes_no else 1))
    return values


def _metric_changes(database: Database, old: dict[Key, Tally], new: dict[Key, Tally]) -> list[MetricChange]:
    units: dict[str, str | None] = {PASS_RATE: "%"}
    before, after = _values(database, old, units), _values(database, new, units)
    paired = {name: pairs for name in units if (pairs := list(_pairs(before[name], after[name])))}
    changes = [metric_change(name, units[name], pairs, ALPHA / len(paired)) for name, pairs in paired.items()]
    return sorted(changes, key=lambda change: (list(VERDICTS).index(change.verdict), change.metric != PASS_RATE))


def _pairs(before: dict[Key, list[float]], after: dict[Key, list[float]]) -> Iterator[Pair]:
    return ((values, after[key]) for key, values in sorted(before.items()) if key in after)


def metric_change(name: str, unit: str | None, pairs: list[Pair], alpha: float) -> MetricChange:
    before, after = (mean([mean(pair[side]) for pair in pairs]) for side in (0, 1))
    shift = after - before
    change = MetricChange(
        metric=name,
        unit=unit,
        before=round(before, 3),
        after=round(after, 3),
        change=round(shift, 3),
        verdict="too_few",
    )
    if (half := margin(pairs, alpha)) is None:
        return change
    change.low, change.high = round(shift - half, 3), round(shift + half, 3)
    least = 0 if name == PASS_RATE else max(LEAST_SHARE * abs(before), LEAST_MS if unit == "ms" else 0)
    if change.low <= 0 <= change.high:
        change.verdict = "noise"
    elif abs(shift) < least:
        change.verdict = "small"
    elif direction := _direction(name):
        change.verdict = "better" if shift * direction > 0 else "worse"
    else:
        change.verdict = "changed"
    return change


def _direction(name: str) -> int:
    """1 where more is better, -1 where less is, and 0 where neither is."""
    if name == PASS_RATE:
        return 1
    metric = METRICS.all().get(name)
    return 0 if metric is None or metric.taste else {"higher": 1, "lower": -1, None: 0}[metric.better]
