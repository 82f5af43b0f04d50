"""Logs of one turn a row: whose conversation each row is, and in which order the rows were said."""

import csv
import io
import json

import pytest

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers.files import read_calls


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue(), "log.csv"


JSON_FORMS = {
    "lines": lambda rows: ("\n".join(map(json.dumps, rows)), "log.jsonl"),
    "list": lambda rows: (rows, "log.json"),
    "messages": lambda rows: ({"messages": rows}, "log.json"),
    "page": lambda rows: ({"object": "list", "data": rows}, "log.json"),
}
FORMS = {**JSON_FORMS, "csv": as_csv}
in_any_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
in_json = pytest.mark.parametrize("form", JSON_FORMS.values(), ids=JSON_FORMS)


def log(**columns):
    """Four rows that say 0 to 3, with these further fields. None leaves a field out."""
    return [
        {"role": ("user", "assistant")[at % 2], "content": str(at)}
        | {name: values[at] for name, values in columns.items() if values[at] is not None}
        for at in range(4)
    ]


def texts(calls):
    return ["".join(turn.text for turn in call.turns) for call in calls]


@in_any_form
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"session_id": "aabb"}, ["01", "23"]),
        ({"call_id": "aabb", "id": "wxyz"}, ["01", "23"]),
        ({"conversationId": [0, 1, 1, "0"]}, ["03", "12"]),
        ({"Thread ID": ["a", None, "b", None]}, ["01", "23"]),
        ({"conversation_id": [""] * 4, "chat_id": "aabb"}, ["01", "23"]),
        ({"call_id": "wxyz", "session_id": "aabb"}, ["01", "23"]),
        ({"session_id": "ssss", "chat_id": "aabb"}, ["01", "23"]),
        ({"conversation_id": "cccc", "session_id": "aabb"}, ["0123"]),
        ({"session_id": [None, "a", "a", "a"]}, ["0123"]),
        ({"id": "wxyz", "request_id": "aabb"}, ["0123"]),
        ({"user_id": ["al", "bot", "al", "bot"]}, ["0123"]),
    ],
)
def test_rows_are_split_by_their_conversation(read, form, columns, expected):
    assert texts(read(*form(log(**columns)))) == expected


@in_json
@pytest.mark.parametrize(("outer", "inner"), [("metadata", "session_id"), ("conversation", "id")])
def test_the_id_may_be_nested(read, form, outer, inner):
    assert texts(read(*form(log(**{outer: [{inner: each} for each in "aabb"]})))) == ["01", "23"]


@in_json
@pytest.mark.parametrize("key", ["call_id", "session_id", None])
def test_the_id_of_a_tool_call_or_a_message_splits_nothing(read, form, key):
    turns, rows = log(id=[None, "m1", None, "m2"], **({key: "aabb"} if key else {})), []
    for at in (0, 2):
        use = {"type": "function_call", "call_id": f"t{at}", "name": "book", "arguments": "{}"}
        rows += [turns[at], use, {"type": "function_call_output", "call_id": f"t{at}", "output": at}, turns[at + 1]]
    calls = read(*form([{"role": "system", "content": "You book."}, *rows]))
    assert texts(calls) == (["01", "23"] if key else ["0123"])
    assert [[made.result for made in call.tool_calls] for call in calls] == ([[0], [2]] if key else [[0, 2]])


def test_a_record_with_a_conversations_id_is_one_conversation(read):
    assert texts(read({"conversation_id": "c", "messages": log(session_id="aabb")})) == ["0123"]


def test_a_conversation_is_known_again_in_a_longer_log(read):
    rows = log(session_id="aabb")
    first, second = read(rows)
    assert (first.source, second.source) == ("export.json#1", "export.json#3")
    assert first.external_id == read(*as_csv(rows[:2]))[0].external_id != second.external_id


@in_any_form
@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": [f"2026-01-01 10:00:{at}0" for at in range(4)]},
        {"createdAt": ["2026-01-01T10:00:00+02:00", "2026-01-01T09:00:00Z", "2026-01-01T09:01:00Z", "2026-01-02"]},
        {"ts": [1767261600, 1767261601500, 1767261602, 1767261603]},
        {"Sent At": ["12/31/2025 9:59 AM", "12/31/2025 12:01 PM", "12/31/2025 1:00 PM", "1/1/2026 12:00 AM"]},
        {"timestamp": ["31.01.2026 23:58", "31.01.2026 23:59", "01.02.2026 00:00", "01.02.2026 00:01"]},
        {"timestamp": [f"Jan 5, 2026 at {hour}:00 am" for hour in (8, 9, 10, 11)]},
        {"timestamp": [f"2026-01-01 10:00:0{at} UTC" for at in range(4)]},
        {"Date": ["2026-01-01"] * 2 + ["2026-01-02"] * 2, "Time": ["23:58", "23:59", "0:00", "0:01"]},
        {"start": [0, 2.5, 9, 10]},
        {"turn": [8, 9, 10, 11]},
        {"timestamp": ["2026-01-01 10:00"] * 2 + ["2026-01-01 10:01"] * 2, "id": [8, 9, 10, 11]},
    ],
)
@pytest.mark.parametrize("order", ["0123", "3210", "1302"])
def test_rows_are_read_in_the_order_they_were_said(read, form, columns, order):
    rows = log(**columns)
    assert texts(read(*form([rows[int(at)] for at in order]))) == ["0123"]


@in_any_form
@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": ["2026-01-01 10:00"] * 4},
        {"time": ["23:58", "23:59", "00:00", "00:01"]},
        {"start": [0, 5, 4.8, 9]},
        {"timestamp": ["2026-01-01 10:00", None, "2026-01-01 10:01", None]},
        {"timestamp": [1767261605, 1767261604, 1767261609, 1767261610], "turn": [1, 2, 3, 4]},
        {"time": ["just now", "soon", "later", "never"]},
    ],
)
def test_rows_in_order_stay_in_it(read, form, columns):
    assert texts(read(*form(log(**columns)))) == ["0123"]


@in_any_form
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"case_id": "aabb"}, "`caseid`, which may tell its conversations apart"),
        ({"id": "aabb"}, "`id`, which may tell"),
        ({"user_id": ["al", None, "bo", None]}, "`userid`, which may tell"),
        ({"phone": "1122"}, "`phone`, which may tell"),
        ({"session_id": [None, "a", None, "b"]}, "could belong to more than one conversation"),
        ({"session_id": ["a", "b", None, "a"]}, "could belong to more than one conversation"),
        ({"turn": [1, 2, 1, 2]}, "start again"),
        ({"timestamp": ["2026-01-01 10:01"] * 2 + ["2026-01-01 10:00"] * 2}, "could be in either order"),
        ({"timestamp": [1767261609, None, 1767261605, 1767261604]}, "has none"),
        ({"timestamp": ["1/2/2026 9:00", "1/2/2026 9:01", "2/1/2026 9:00", "2/1/2026 9:01"]}, "day first or month"),
    ],
)
def test_an_unclear_log_is_refused_with_its_cause(read, form, columns, names):
    with pytest.raises(AgentTestError, match=names):
        read(*form(log(**columns)))


@in_any_form
def test_one_unclear_conversation_leaves_the_others(saved, form):
    rows, problems = log(chat_id="aabb", timestamp=[1767261600, 1767261601, 1767261609, 1767261609]), []
    assert texts(read_calls([saved(*form(rows[::-1]))], skip=problems.append)) == ["01"]
    assert ["is newest first" in str(problem) for problem in problems] == [True]
