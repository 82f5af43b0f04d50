import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.definitions.base import as_json
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.reading import MAX_BYTES, load, read_yaml
from agenttest_runtime.definitions.writing import rewritten, to_yaml
from agenttest_sdk import DefinitionError

CLEAN = """\
name: Café
caller:
  number: +15555550123
  script:
    - no
    - 10:30
    - keypad: 0123
    - null
    - 1.50
tools:
  book: {response: {ok: true, at: 10:30, zip: 01234, n: 7, yes: no, none: null, text: "7"}}
checks:
  - {type: reply_contains, text: 007}
"""

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["no", "null", "1e3", "010", "~", "1:30", "<<"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text(max_size=5).filter(lambda key: key != "<<"), inner, max_size=4)
    ),
    max_leaves=12,
)


def read(text):
    return load(Test, text.encode() if isinstance(text, str) else text, "t.yaml")


def test_text_stays_as_typed():
    test = read(CLEAN)
    assert [step.text or step.keypad for step in test.caller.script] == ["no", "10:30", "0123", "null", "1.50"]
    assert (test.caller.number, test.checks[0].text) == ("+15555550123", "007")
    assert test.tools["book"].response == {
        "ok": True,
        "at": "10:30",
        "zip": "01234",
        "n": 7,
        "yes": "no",
        "none": None,
        "text": "7",
    }


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\n\n" + CLEAN.replace("\n", "  \n\n")).encode(),
        ("---\n" + CLEAN + "---\n").encode(),
        CLEAN.rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("text: 007", "txet: 007"), r"t.yaml:13: checks\[0\]: Unknown key 'txet'. Did you mean 'text'\?"),
        (CLEAN.replace("checks:", "check:"), r"t.yaml:12: Unknown key 'check'. Did you mean 'checks'\?"),
        (CLEAN.replace("reply_contains", "reply_contain"), "Did you mean 'reply_contains'"),
        (CLEAN.replace("- no", "- Note: I am late"), "t.yaml:5: .*Put text that holds a colon in quotes"),
        (CLEAN.replace("0123\n    - null", "*12\n    - null"), "t.yaml:7: .*needs quotes"),
        (CLEAN.replace("keypad: 0123", "keypad: 12a"), "t.yaml:7: .*not a keypad entry"),
        (CLEAN.replace("  script", "\tscript"), "t.yaml:4: this is not valid YAML"),
        (CLEAN + "checks: []\n", "t.yaml:14: the key 'checks' appears twice"),
        (CLEAN.replace("text: 007", "regex: '(?=a)'"), "RE2 cannot read this"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("- no", "- Café order #4821"), "t.yaml:5: YAML drops what follows"),
        (CLEAN.replace("n: 7", "n: 7,000"), "t.yaml:11: '000' has no value"),
        ("", "is empty"),
        ("- a list", "should be a mapping"),
        ("a: " + "[" * 100_000, "t.yaml:1: .*nest"),
        ("#" * (MAX_BYTES + 1), "is over"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "holds over"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_gets_its_line_and_the_cause(text, said):
    with pytest.raises(DefinitionError, match=said):
        read(text)


@given(json_values)
def test_what_is_written_reads_back(value):
    assert json.dumps(as_json(read_yaml(to_yaml({"v": value}).encode(), "f"))) == json.dumps({"v": value})


@given(json_values, json_values)
def test_a_rewrite_holds_the_new_value_and_the_old_comment(old, new):
    text = rewritten(("# kept\n" + to_yaml({"a": "b", "v": old})).encode(), {"a": "b", "v": new}, "f")
    assert as_json(read_yaml(text, "f")) == {"a": "b", "v": new}
    assert "# kept" in text
