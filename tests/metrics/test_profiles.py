import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.definitions.kinds.profile import Profile
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.profiles.filling import filled
from agenttest_runtime.profiles.importing import read_profile
from tests.support.agents import SAYS_OK, deploy, only_call
from tests.support.servers import uses

pytestmark = pytest.mark.usefixtures("deployed")

ROWS = [
    {"name": "Zoë, Jr.", "pin": "0123", "visits": 2, "member": True},
    {"name": "Ana", "pin": "4821", "visits": 10, "member": False},
]
CLEAN = 'name,pin,visits,member\n"Zoë, Jr.",0123,2,true\nAna,4821,10,false\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        "\ufeffname;pin;visits;member;\r\n;;;;\r\nZoë, Jr.;0123;2;TRUE;\r\n\r\nAna;4821;10;FALSE;\r\n;;;;\r\n".encode(),
        "name\tpin\tvisits\tmember\r\nZoe\u0308, Jr.\t0123\t2\ttrue\r\nAna\t4821\t10\tfalse".encode("utf-16"),
        'sep=,\nCallers,,\n\nname, pin, visits, member\n"Zoë, Jr.", ="0123", 2, true\nAna, 4821, 10, false'.encode(),
        f"```csv\n{CLEAN}```\n".encode(),
        CLEAN.replace(",2,", ",2.0,").replace("4821,10", "4821,1.0E+01").encode(),
        "| name | pin | visits | member |\n|---|---|--:|---|\n|Zoë, Jr.|0123|2|true|\n|Ana|4821|10|false|".encode(),
        f"```json\n{json.dumps(ROWS)}\n```".encode(),
        json.dumps(ROWS).encode("utf-8-sig"),
        json.dumps({"rows": ROWS}).encode(),
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(folder, sdk, content):
    imported = sdk.import_profile("clinic", str(folder.write("Callers.csv", content)))
    assert (imported.id, imported.rows) == ("callers", 2)
    assert sdk.get_definition("profile", "clinic", "callers").definition["rows"] == ROWS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"name,pin\n", "0 rows"),
        (b"name,name\na,b\n", "two fields"),
        (b"Name\nRuiz, Ana\nLee, Sam\n", ":1: this could be a title"),
        (b"name,pin\na,1\nb,2,3\n", ":3: '3' is under no header"),
        (b'name,pin\n"a,1\nb,2\n', "never closed"),
        (b"name,card\na,4.24242E+15\n", "rounded card"),
        (b"name,pin\na,4.82E+03\n", "rounded pin"),
        (b"name,paid\na,1\nb,2\nTotal,3\n", ":4: this looks like a row of totals"),
        (b"name,paid\n,USD\na,1\nb,2\n", ":2: this looks like a row of units"),
        (b"name,born:date\na,01/02/2024\n", "born is '01/02/2024'"),
        ("name\nZoë\n".encode("cp1252"), "not UTF-8"),
        (b'{"name": ', "not valid JSON"),
        (b"[1, 2]", "list of such objects"),
    ],
)
def test_a_file_that_is_unclear_is_refused(folder, sdk, content, words):
    with pytest.raises(AgentTestError, match=words):
        sdk.import_profile("clinic", str(folder.write("p.csv", content)))


def test_a_case_that_looks_like_units_or_totals_can_be_marked_as_text(folder):
    file = folder.write("p.csv", 'name,paid\n,="none"\na,1\n="Total",3\n')
    assert [(row["name"], row["paid"]) for row in read_profile(file, {})["rows"]] == [
        ("", "none"),
        ("a", "1"),
        ("Total", "3"),
    ]


CELL = st.text('abé 01,;"\n-.', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t"))
def test_any_cells_come_back_as_they_were(tmp_path_factory, rows, delimiter):
    text, file = io.StringIO(), tmp_path_factory.mktemp("csv") / "p.csv"
    csv.writer(text, delimiter=delimiter).writerows([("first", "second"), *rows])
    file.write_bytes(text.getvalue().encode())
    read = Profile.model_validate(read_profile(file, {})).rows
    assert [(str(row["first"]), str(row["second"])) for row in read] == rows


def test_a_test_runs_once_a_row_with_every_part_filled(folder, sdk, models):
    folder.agent(prompt="Help.", tools=[{"name": "find"}], keypad={"input": True})
    folder.write("agents/clinic/profiles/callers.yaml", {"values": {"town": "Ely (UK)"}, "rows": ROWS})
    folder.test(
        "t",
        ["I am {{profile.name}}", {"keypad": "{{profile.pin}}#"}],
        profile="callers",
        tools={"find": {"response": {"visits": "{{profile.visits}}", "note": "{{profile.member}} member"}}},
        checks=[{"type": "reply_contains", "regex": "^{{profile.town}}$"}],
        criteria=["Greets {{profile.name}}."],
    )
    models.script("agent", lambda body: "Ely (UK)" if body["messages"][-1]["role"] == "tool" else uses("find"))
    models.script("judge", {"grades": [{"criterion": 1, "reasoning": "", "quote": "Ely", "verdict": "pass"}]})
    run = sdk.run_suite("clinic")
    assert [(test.variant, test.status) for test in run.tests] == [("row=1", "passed"), ("row=2", "passed")], run.tests
    call = sdk.get_call(run.tests[0].attempts[0].call_id)
    assert (call.turns[0].text, call.keypad[0].keys[:4]) == ("I am Zoë, Jr.", "0123")
    assert call.tool_calls[0].result == {"visits": 2, "note": "true member"}
    assert "Greets Zoë, Jr.." in [outcome.name for outcome in call.outcomes]


def test_the_default_is_for_tests_that_read_a_profile(folder, sdk, serve):
    folder.write("agents/clinic/profiles/p.yaml", {"default": True, "rows": ROWS})
    folder.test("plain", checks=SAYS_OK)
    folder.test("reads", ["{{profile.name}}"], checks=SAYS_OK)
    assert sorted(test.test for test in sdk.run_suite("clinic").tests) == ["plain", "reads", "reads"]
    heard, body = [], {"pin": "{{profile.pin}}", "text": "{{message}}"}
    deploy(folder, serve(lambda body, _: heard.append(body) or {"reply": "OK"}), body=body)
    sdk.run_suite("clinic", tests=["plain"], concurrency=1)
    assert [each["pin"] for each in heard] == ["0123", "4821"]
    with pytest.raises(AgentTestError, match="default already"):
        sdk.write_definition("profile", "clinic", {"default": True, "values": {"a": 1}}, "other")


def test_a_placeholder_that_nothing_fills_is_never_sent(folder, sdk):
    folder.test("t", ["{{profile.nme}}"], checks=SAYS_OK)
    assert "Give the test a `profile`" in only_call(sdk).reason
    folder.write("agents/clinic/profiles/p.yaml", {"default": True, "values": {"name": "Ana"}})
    call = only_call(sdk)
    assert call.status == "invalid" and "Did you mean 'name'" in call.reason
    folder.test("t", ["{{profile.first name}}"], checks=SAYS_OK)
    assert "is not a placeholder" in only_call(sdk).reason


def test_fields_keep_their_declared_types(folder, sdk):
    folder.write(
        "agents/clinic/profiles/p.yaml", "fields: {id: text}\nvalues: {id: 12.50, age: 40, zip: 02134, ok: no}"
    )
    values = sdk.get_definition("profile", "clinic", "p").definition["values"]
    assert values == {"id": "12.50", "age": 40, "zip": "02134", "ok": "no"}


def test_too_many_attempts_are_refused_before_any_row_is_filled(folder, sdk, monkeypatch):
    from agenttest_runtime.runs import plan

    folder.write("agents/clinic/profiles/many.yaml", json.dumps({"rows": [{"pin": n} for n in range(5001)]}))
    for name in ("one", "two"):
        folder.test(name, ["It is {{profile.pin}}"], checks=SAYS_OK, profile="many", repeat=100)
    monkeypatch.setattr(plan, "resolve_case", lambda *_: pytest.fail("A case was built."))
    with pytest.raises(AgentTestError, match="over 1,000,000 attempts"):
        sdk.run_suite("clinic")


def test_a_stubs_keys_are_filled_too():
    test = {"name": "t", "caller": {"script": ["Hi"]}, "tools": {"find": {"response": {"{{profile.id}}": "open"}}}}
    assert filled(test | {"checks": SAYS_OK}, {"id": 7}, "row 1").tools["find"].response == {"7": "open"}
