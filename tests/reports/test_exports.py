import base64
import csv
import io
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mcp import Client

from agenttest_mcp.server import Server
from agenttest_runtime.audio.decoding import decode
from agenttest_runtime.reports import plain
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.pages import standalone
from agenttest_runtime.store import calls, runs
from agenttest_sdk import AsyncAgentTest
from tests.support.agents import SAYS_OK, deploy
from tests.support.results import attempt, spoken_attempt, store_load_test, store_run

HOSTILE = "=1+1 <script>x</script> ]]> \x1b[31m\x00 | `é` @team [a](https://a.example)"
TRICKY = st.text(st.sampled_from("=+-@;,\t\r\n\"'`|\\<>&![]* a\x1b\x00\ufffe\ud800"), max_size=12)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_a_run_writes_every_format_and_what_the_agent_said_stays_text(folder, serve):
    deploy(folder, serve(lambda body, request: {"reply": HOSTILE if body["message"] == "Hello" else "OK"}))
    folder.test("rude", checks=SAYS_OK)
    folder.test("fine", ["Hi"], checks=SAYS_OK)
    files = {"--html": "out/r.html", "--junit": "r.xml", "--csv": "r.csv", "--markdown": "r.md"}
    done = folder.cli("run", "clinic", "--build", "=cmd|x", *(part for pair in files.items() for part in pair))
    html, xml, table, markdown = ((folder.root / name).read_text() for name in files.values())
    assert done.returncode == 1 and "\\x1b[31m" in done.stdout
    assert not any("\x1b" in text or "\x00" in text for text in (done.stdout, html, xml, table, markdown))
    assert "<script>x" not in html and "&lt;script&gt;x" in html
    root = ElementTree.fromstring(xml)
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("2", "1", "0")
    assert "agent: =1+1 <script>x</script> ]]> \\x1b[31m" in root.find(".//testcase[@name='rude']/failure").text
    assert [(row["test"], row["status"], row["build"]) for row in rows_of(table)] == [
        ("rude", "failed", "'=cmd|x"),
        ("fine", "passed", "'=cmd|x"),
    ]
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;script&gt;x" in rendered and "<script" not in rendered and "<a " not in rendered


def test_nothing_that_was_not_checked_is_green_in_junit_or_missing_from_csv(sdk):
    run_id = store_run(sdk, {"a": "I", "b": "E", "c": "", "d": "P"}, ending="cancelled", repeat=1)
    cases = ElementTree.fromstring(sdk.make_report(run_id, "junit").content).iter("testcase")
    found = {case.get("name"): [(each.tag, each.get("type")) for each in case] for case in cases}
    assert found == {"a": [("error", "incomplete")], "b": [("error", "error")], "c": [("error", "cancelled")], "d": []}
    assert {row["test"]: row["status"] for row in rows_of(sdk.make_report(run_id, "csv").content)}["c"] == "not_run"


def test_a_run_that_stopped_is_reported_as_it_went(sdk):
    run_id = store_run(sdk, {"a": "P"}, ending="interrupted")
    assert ElementTree.fromstring(sdk.make_report(run_id, "junit").content).get("errors") == "1"
    run_id = store_run(sdk, {"a": "PP", "b": [attempt(), attempt("E", runs.CUT_SHORT)], "c": ""}, repeat=2)
    place = calls.Place("clinic", run_id, "c", "web", attempt=2, repeat=2)
    calls.add(sdk.runtime.database, [calls.Finished(*attempt(), place)])
    rows = [row for row in rows_of(sdk.make_report(run_id, "csv").content) if row["test"] == "c"]
    assert [(row["attempt"], row["status"]) for row in rows] == [("2", "passed"), ("1", "not_run")]
    assert sdk.get_run(run_id).pass_k == {"1": 1, "2": 1}


def test_csv_keeps_numbers_and_leaves_what_was_not_measured_empty(sdk):
    run_id = store_run(sdk, {"a": [attempt("F", "-2+3", drift=-4.5)], "b": "P"})
    rows = rows_of(sdk.make_report(run_id, "csv").content)
    assert [(row["reason"], row["metric.drift"]) for row in rows] == [("'-2+3", "-4.5"), ("", "")]


def test_a_load_test_in_each_format(sdk):
    run_id = store_load_test(sdk)
    assert (
        ElementTree.fromstring(sdk.make_report(run_id, "junit").content).find(".//*[@name='p95']/failure") is not None
    )
    assert rows_of(sdk.make_report(run_id, "csv").content)[-1]["errors.dropped"] == "44"
    assert "| 51-100 | 200 | 78% | 1,900 ms | 2,470 ms |" in sdk.make_report(run_id, "markdown").content


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ('"Is polite" was not met: It was curt.', '"Is polite" was not met: It swore.', True),
        ('"Is polite" was not met: No.', '"Is brief" was not met: No.', False),
        ('No reply contains "ok". The last was "A".', 'No reply contains "ok". The last was "B".', True),
        ('No reply contains "10:30".', 'No reply contains "11:00".', False),
        ("The agent took 9 turns, more than 4.", "The agent took 12 turns, more than 4.", True),
        ('It called book with {"a": 1}, not {"a": 3}.', 'It called book with {"a": 2}, not {"a": 3}.', True),
        ('The agent stated "$9" for price, but x has 8.', 'The agent stated "$7" for price, but x has 8.', True),
        ("It gave HTTP 500.", "It gave HTTP 401.", False),
    ],
)
def test_what_is_one_cause(sdk, one, other, same):
    run_id = store_run(sdk, {"a": [attempt("F", one)], "b": [attempt("F", other)]})
    assert len(RunReport(sdk.runtime.database, run_id).causes) == (1 if same else 2)


def test_a_large_run_keeps_its_failures_and_fits_a_comment(sdk, monkeypatch):
    monkeypatch.setattr(standalone, "MOST_CALLS", 70)
    failing = {f"{'x' * 100}{n}": [attempt("F", f"Cause {n} {'y' * 900}")] for n in range(60)}
    run_id = store_run(sdk, {**{f"fine{n}": "P" for n in range(40)}, **failing})
    html = sdk.make_report(run_id).content
    assert all(f'id="page-{call.id}"' in html for ((call, _),) in failing.values()) and "The other 30 are in" in html
    markdown = sdk.make_report(run_id, "markdown").content
    assert len(markdown) < 65_536 and "And 35 more." in markdown


def test_the_report_command(sdk, folder):
    assert "no run to report on" in folder.cli("report").stderr
    store_run(sdk, {"a": "F"})
    printed = folder.cli("report", "--markdown", "-")
    assert (printed.returncode, printed.stdout.splitlines()[0]) == (0, "## ❌ `clinic`: failed")
    assert folder.cli("report", "--gate", "--json").returncode == 1
    assert "Name a file" in folder.cli("run", "clinic", "--html", "agents").stderr


@pytest.mark.anyio
async def test_reports_and_recordings_over_mcp(sdk, folder):
    spoken = spoken_attempt(sdk)
    old = store_run(sdk, {f"t{number}": "P" for number in range(300)})
    run_id = store_run(sdk, {"pays": [spoken], **{f"t{number}": "F" for number in range(300)}})
    async with AsyncAgentTest(folder) as client, Client(Server(client, ["reports"])) as assistant:
        (summary,) = (await assistant.read_resource(f"agenttest://reports/{run_id}/markdown")).contents
        (sound,) = (await assistant.read_resource(f"agenttest://calls/{spoken[0].id}/recording")).contents
        asked = {"make_report": {"subject": run_id}, "compare_runs": {"after": run_id, "before": old}}
        asked["assess_agent"] = {"agent": "clinic"}
        replies = [await assistant.call_tool(name, arguments) for name, arguments in asked.items()]
        outside = await assistant.call_tool("compare_runs", {"after": run_id, "path": str(folder.root.parent / "x")})
    assert summary.mime_type == "text/markdown" and "It gave $95." in summary.text
    assert decode(base64.b64decode(sound.blob)).ms == pytest.approx(20_000, abs=100)
    assert all(not reply.is_error and len(reply.content[0].text) < 8000 for reply in replies)
    report, comparison, _ = (reply.structured_content for reply in replies)
    assert report["file"].endswith(f".agenttest/reports/{run_id}.html")
    assert comparison["counts"]["newly_failing"] == 301 and comparison["next_cursor"]
    assert "outside the workspace" in outside.content[0].text


@given(TRICKY)
def test_no_cell_starts_a_formula_however_the_line_is_split(text):
    for part in re.split(r"[;\t\n]", plain.cell(text)):
        assert not part.lstrip(' "').startswith(("=", "+", "-", "@", "\r"))


@given(TRICKY)
def test_any_text_is_legal_xml_and_one_markdown_code_span(text):
    element = ElementTree.Element("a", b=plain.inert(text))
    assert ElementTree.fromstring(ElementTree.tostring(element)).get("b") == plain.inert(text)
    rendered = MarkdownIt("commonmark").enable("table").render(f"| a | b |\n|-|-|\n| {plain.code('x' + text)} | z |")
    assert re.search(r"<td><code>[^<]+</code></td>\n<td>z</td>", rendered)
