"""JUnit XML: a test case for each test and variant, or for each pass mark of a load test."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agenttest_runtime.conversation.transcript import as_lines
from agenttest_runtime.errors import shorten
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.plain import case_name, inert
from agenttest_runtime.reports.shown import Shown, shown_calls, shown_text
from agenttest_runtime.store import results

MOST_TEXT = 20_000

_PROPERTIES = ("run_id", "status", "via", "version", "build")
_COUNTED = {"failures": "failure", "errors": "error"}


class Case(NamedTuple):
    name: str
    status: str
    message: str = ""
    text: str = ""
    ms: int = 0


def junit(report: RunReport) -> str:
    run = report.run
    root = Element("testsuites", name="agenttest")
    suite = SubElement(root, "testsuite", name=inert(".".join(filter(None, [run.agent, run.suite]))))
    properties = SubElement(suite, "properties")
    for name in _PROPERTIES:
        if value := getattr(run, name):
            SubElement(properties, "property", name=name, value=inert(value))
    for case in _tests(report) if run.kind == "tests" else _others(report):
        named = {"classname": inert(".".join(filter(None, [run.agent, run.via]))), "name": inert(case.name)}
        element = SubElement(suite, "testcase", named, time=f"{case.ms / 1000:.3f}")
        if case.status != "passed":  # never `skipped`, which CI shows as green
            kind = "failure" if case.status == "failed" else "error"
            problem = SubElement(element, kind, type=case.status, message=inert(shorten(case.message, 500)))
            problem.text = inert(case.text[:MOST_TEXT])
    totals = {name: str(len(suite.findall(f"testcase/{tag}"))) for name, tag in _COUNTED.items()}
    totals["tests"] = str(len(suite.findall("testcase")))
    totals["time"] = f"{((run.ended_at or run.started_at) - run.started_at).total_seconds():.3f}"
    root.attrib |= totals
    suite.attrib |= {**totals, "skipped": "0", "timestamp": f"{run.started_at:%Y-%m-%dT%H:%M:%S}"}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _explained(each: Shown) -> tuple[str, str]:
    problems = [outcome.reason for outcome in each.grade.outcomes if outcome.status in ("failed", "incomplete")]
    text = [*(problems or [each.grade.reason]), "", as_lines(each.call), "", f"agenttest show {each.call.id}"]
    return f"{each.grade.blame}: {each.grade.reason}", "\n".join(text)


def _tests(report: RunReport) -> Iterator[Case]:
    took = {each.id: each.duration_ms or 0 for each in results.of_run(report.database, report.run.run_id)}
    worst = [each for test in report.tests for each in test.attempts[:1] if each.status != "passed"]
    ids = [each.call_id for each in worst if each.call_id]
    explained = {each.call.id: _explained(each) for each in shown_calls(report.database, ids, report.unmasked)}
    for test in report.tests:
        first = test.attempts[0].call_id if test.attempts else None
        message, text = explained.get(first or "", (report.run.note or "The run did not finish this test.", ""))
        if test.repeat > 1:
            text = f"{test.passed} of {test.repeat} attempts passed.\n{text}"
        ms = sum(took.get(each.call_id or "", 0) for each in test.attempts)
        yield Case(case_name(test.test, test.variant), test.status, message, text, ms)
    if (run := report.run).status != "passed" and all(test.status == "passed" for test in report.tests):
        yield Case("run", run.status, run.note or f"Its status is {run.status}.")


def _others(report: RunReport) -> Iterator[Case]:
    run = report.run
    if report.load:
        for mark in report.load.pass_marks:
            yield Case(mark.name, mark.status, mark.reason)
    else:
        for each in shown_calls(report.database, report.call_ids, report.unmasked):
            yield Case(each.call.source, each.grade.status, *_explained(each), each.call.duration_ms or 0)
    findings = "\n".join(each.text for each in report.load.findings) if report.load else ""
    yield Case(run.kind, run.status, run.note or f"Its status is {run.status}.", shown_text(findings, report.unmasked))
