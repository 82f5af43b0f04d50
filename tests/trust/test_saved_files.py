"""Files as people save, type and paste them: each reads like a clean one, or is refused with its cause."""

import json
import os

import pytest

from agenttest_runtime.analysis.files import transcripts_beside
from agenttest_runtime.definitions.config import read_config
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import load, read_yaml
from agenttest_runtime.definitions.writing import rewritten, to_yaml
from agenttest_runtime.importers.files import read_calls
from agenttest_runtime.prompt_agent.skills import read_skills
from agenttest_sdk import AgentTestError, DefinitionError

TEST = "name: Café\ncaller:\n  script:\n    - Hello\n    - keypad: 0123\ntools:\n  book: {response: {ok: true}}\n"
TURNS = 'Call ID,Speaker,Text\nc1,agent,"Café Rio, hello"\nc1,caller,A table\nc2,agent,Hi\n'
WHOLE = 'id,transcript\nc1,"Agent: Café Rio, hello\nCaller: A table"\nc2,Agent: Hi\n'
MESSAGES = json.dumps({"messages": [{"role": "user", "content": "Hi"}]}, indent=1)
CURL = """curl https://a.example/chat \\\n  -d '{"message": "Hello", "shop": "Café"}'\n"""


def fenced(text):
    return f"```text\n{text}\n```\n"


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        (TEST.replace("keypad: ", "keypad:\xa0"), 5),
        (TEST.replace("    - keypad: 0123", "    \xa0\xa0- Bye"), 5),
        (TEST.replace("- Hello", "-\xa0Hello"), 4),
        (TEST.replace("ok: ", "ok:\xa0"), 7),
        (TEST.replace("{response: {ok: true}}", "\n    response:\n      ok:\xa0true"), 9),
        (TEST.replace("name: ", "name:\xa0"), 1),
        (TEST.replace("  script", "\xa0\xa0script"), 3),
    ],
)
def test_a_no_break_space_where_yaml_needs_a_plain_one_is_named(typed, line):
    with pytest.raises(DefinitionError, match=f"t.yaml:{line}: .*no-break space"):
        load(Test, typed.encode(), "t.yaml")


@pytest.mark.parametrize("text", ["Prix\xa0: 5\xa0€", "Note:\xa0late", "\xa0a", "a\n\xa0b:\xa0c"])
def test_a_no_break_space_in_text_is_kept(text):
    data = {"said": [text], "prompt": text}
    assert read_yaml(to_yaml(data), "t.yaml") == data
    assert read_yaml(rewritten(b"said: [a] # mine\nprompt: b\n", data, "t.yaml"), "t.yaml") == data
    assert read_yaml("a: [Prix\xa0 5\xa0€]\nb: Note:\xa0x", "t.yaml") == {"a": ["Prix\xa0 5\xa0€"], "b": "Note:\xa0x"}


def test_json_with_an_escaped_emoji_is_read(folder):
    folder.agent(prompt="Help.")
    test = {"name": "😀 \\ud83d\\ude00", "caller": {"script": ["Hi"]}, "criteria": ["Is kind"]}
    assert folder.cli("write-test", "clinic", json.dumps(test), "--id", "t").returncode == 0
    assert folder.cli("get-definition", "test", "clinic", "--id", "t", "--json").json["definition"] == test
    with pytest.raises(DefinitionError, match=r"t\.json:8: Unknown key 'critera'"):
        load(Test, json.dumps(test, indent=1).replace("criteria", "critera"), "t.json")
    with pytest.raises(DefinitionError, match="not valid YAML"):
        read_yaml('["\\ud83d\\ude00", "\\ud83d"]', "t.json")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (fenced("[allow]"), "lines of ```"),
        ("[models]\ntimeout =\xa030", "no-break space"),
        ("[allow]\nhosts = [“localhost”]", "curly quotes"),
        ('[allow]\npaths = ["C:\\Users\\me"]', "Windows path in single quotes"),
    ],
)
def test_pasted_settings_are_refused_with_the_cause(folder, typed, cause):
    with pytest.raises(DefinitionError, match=cause):
        read_config(folder.write("agenttest.toml", typed.encode()))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (fenced(MESSAGES), "lines of ```"),
        (f"// exported\n{MESSAGES}", "Take out the comment"),
        (MESSAGES.replace('"Hi"', "“Hi”"), "curly quotes"),
        (MESSAGES.replace("\n ", "\n\xa0"), "no-break space"),
    ],
)
def test_pasted_json_is_refused_with_the_cause_by_every_reader(folder, sdk, models, typed, cause):
    folder.agent(prompt="Help.")
    file = folder.write("pasted.json", typed.encode())
    readers = [lambda: list(read_calls([file])), lambda: sdk.import_agent("new", [file]), lambda: sdk.calibrate([file])]
    if "```" not in typed:
        readers += [lambda: sdk.import_profile("clinic", file), lambda: sdk.import_endpoint("new", [file])]
    for read in readers:
        with pytest.raises(AgentTestError, match=cause):
            read()


def test_a_fence_is_named_in_a_definition_and_passed_over_around_a_command(folder, sdk):
    with pytest.raises(DefinitionError, match=r"t\.yaml:1: .*lines of ```"):
        load(Test, fenced(TEST), "t.yaml")
    sdk.import_endpoint("shop", [folder.write("chat.txt", fenced(CURL).encode())])
    (connection,) = sdk.get_definition("agent", "shop").definition["connections"].values()
    assert connection["url"] == "https://a.example/chat"
    with pytest.raises(DefinitionError, match=r"chat\.txt is empty"):
        sdk.import_endpoint("shop", [folder.write("chat.txt", b"\n")])


@pytest.mark.parametrize("table", [TURNS, WHOLE], ids=["turns", "whole"])
@pytest.mark.parametrize("above", ["", "sep=,\n", "Transcript,,\n,,\n", "# Exported: 2027-01-04\n# By: Zoë; Sam\n\n"])
def test_rows_above_the_header_of_a_table_of_calls_are_passed_over(folder, table, above):
    calls = list(read_calls([folder.write("calls.csv", (above + table).replace("\n", "\r\n").encode("utf-8-sig"))]))
    assert [[turn.text for turn in call.turns] for call in calls] == [["Café Rio, hello", "A table"], ["Hi"]]
    assert calls[0].source == f"calls.csv:{len(above.splitlines()) + 2}"


def test_a_line_inside_a_cell_is_never_the_header(folder):
    (call,) = read_calls([folder.write("calls.csv", 'transcript\n"Agent: Which?\nCaller: Hm, speaker, text, no"\n')])
    assert [turn.text for turn in call.turns] == ["Which?", "Hm, speaker, text, no"]


@pytest.mark.parametrize("times", [{"start": "0.5", "end": "2"}, {"start_ms": "500", "duration_ms": "1500"}])
def test_times_that_are_given_as_text_are_read(folder, times):
    (call,) = read_calls([folder.write("call.json", json.dumps([{"speaker": "agent", "text": "Hi", **times}]))])
    assert (call.turns[0].start_ms, call.turns[0].end_ms) == (500, 2000)


def test_a_temperature_that_is_no_number_is_reported(folder, sdk):
    export = {"model": {"provider": "x", "temperature": "0.7", "messages": [{"role": "system", "content": "Help."}]}}
    result = sdk.import_agent("shop", [folder.write("agent.json", json.dumps(export))])
    assert "The temperature '0.7', which is not a number from 0 to 2." in result.not_carried_over


def test_a_spreadsheets_error_is_not_test_data(folder, sdk):
    folder.agent(prompt="Help.")
    with pytest.raises(DefinitionError, match=r"rows\.csv:3: total is the spreadsheet's error #DIV/0!"):
        sdk.import_profile("clinic", folder.write("rows.csv", "order,total\n#4821,5\n#4822,#DIV/0!\n"))


def test_names_in_another_case_are_read(folder, sdk):
    words = folder.write("CALL.VTT", "WEBVTT\n")
    assert transcripts_beside(folder.root / "CALL.WAV")[0].samefile(words)
    sdk.import_agent("shop", [folder.write("SHOP.AGENT", 'system:\n   instructions: "Help."\nstart_agent router:\n')])
    assert sdk.get_definition("agent", "shop").definition["prompt"].startswith("Help.")
    assert list(read_skills({"skills/refunds/skill.md": "Ask for the receipt."}, on_call=False)) == ["refunds"]


def test_a_fault_in_a_skills_front_matter_has_its_line():
    with pytest.raises(DefinitionError, match=r"a\.md:4: .*quote text that holds ': '"):
        read_skills({"a.md": "\n---\nname: a\ndescription: Use when: asked\n---\nDo it."}, on_call=False)


def test_a_file_name_that_is_not_text_is_named(folder, sdk):
    folder.agent(prompt="Help.")
    folder.write(os.fsdecode(b"agents/clinic/tests/caf\xe9.yaml"), TEST)
    with pytest.raises(DefinitionError, match=r"caf\\udce9\.yaml' is not text"):
        sdk.run_suite("clinic")


def test_output_that_its_encoding_cannot_hold_is_spelt_out(folder):
    folder.agent(prompt="Zoë 浪")
    windows = {"env": {**os.environ, "PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252"}
    assert "Zoë \\u6d6a" in folder.cli("get-definition", "agent", "clinic", **windows).stdout
