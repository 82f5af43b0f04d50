import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.authoring.stand_ins import without_personal_data
from agenttest_runtime.conversation.call import Attachment, KeyPress, Turn
from agenttest_runtime.text.personal import scan
from tests.support.authoring import call_of, clinic, store, tool


def test_one_value_has_one_stand_in_across_script_stubs_and_checks(folder, sdk):
    clinic(folder)
    record = {"name": "Nora Vance", "email": "Nora.V@mail.test", "phone": "+14155552671", "dob": "1984-03-09"}
    call_id = store(
        sdk,
        "caller: This is Nora Vance, born March 9th, 1984. I'm on (415) 555-2671 or nora.v@mail.test.",
        tool("find", {"people": [record], "plan": {"name": "Gold Plan"}}, email="nora.v@mail.test"),
        metadata={"caller_number": "+14155552671"},
    )
    test = sdk.make_test_from_call(call_id).test
    assert test["caller"] == {
        "script": ["This is Avery Ellison, born January 13, 1984. I'm on (202) 555-0100 or person1@example.org."],
        "number": "+12025550100",
    }
    assert test["tools"]["find"]["response"] == {
        "people": [
            {"name": "Avery Ellison", "email": "person1@example.org", "phone": "+12025550100", "dob": "1984-01-13"}
        ],
        "plan": {"name": "Gold Plan"},
    }
    assert test["checks"][0]["arguments"] == {"email": "person1@example.org"}
    assert "Nora" not in json.dumps(test)
    assert "Nora Vance" in json.dumps(sdk.make_test_from_call(call_id, keep_personal_data=True).test)


@pytest.mark.parametrize(
    ("said", "key", "stored", "new_said", "new_stored"),
    [
        (
            "call me on four one five five five five two six seven one",
            "to",
            4155552671,
            "call me on 2025550100",
            2025550100,
        ),
        (
            "it is kim dot lee at mail dot com",
            "to",
            "kim.lee@mail.com",
            "it is person1@example.org",
            "person1@example.org",
        ),
        ("my PIN is 4821", "code", "4821", "my PIN is 9123", "9123"),
        ("I live at 12 Birch Road", "address1", "12 Birch Road", "I live at 1 Example Street", "1 Example Street"),
        ("it's 12 birch road, ely", "note", "", "it's 1 Example Street, ely", ""),
        ("i live at 7 oak tree drive", "note", "", "i live at 1 Example Street", ""),
        ("2 shops down the road, a 10 minute drive", "note", "", "2 shops down the road, a 10 minute drive", ""),
        ("May Chen, flying May 20", "full_name", "May Chen", "Avery Ellison, flying May 20", "Avery Ellison"),
        ("order 5512340987 for $4821", "id", "5512340987", "order 5512340987 for $4821", "5512340987"),
        ("my name is Avery", "first_name", "Avery", "my name is Avery-Jo", "Avery-Jo"),
        ("No birthday to add. I fly May 20th", "dob", "unknown", "No birthday to add. I fly May 20th", "unknown"),
        ("born March ninth nineteen eighty four", "dob", "03/09/1984", "born January 13, 1984", "01/13/1984"),
        ("Hello", "created", 1714000000, "Hello", 1714000000),
    ],
)
def test_forms(said, key, stored, new_said, new_stored):
    call, _ = without_personal_data(call_of(f"caller: {said}", tool("find", {key: stored})))
    assert (call.turns[0].text, call.tool_calls[0].result[key]) == (new_said, new_stored)


def test_a_card_stays_a_valid_card_with_its_last_four():
    call, kinds = without_personal_data(
        call_of("caller: Use 4539 1488 0343 6467.", tool("pay", {}, n="4539148803436467"))
    )
    (found,) = scan(call.turns[0].text)
    assert (kinds, found.kind, found.value) == ("card", "card", call.tool_calls[0].arguments["n"])
    assert found.value.endswith("6467")
    assert "0343" not in found.value


@given(st.lists(st.integers(3_000_000_000, 9_999_999_999), min_size=1, max_size=30, unique=True))
def test_different_numbers_stay_different_and_none_survives(numbers):
    rows = [{"phone": f"+1{number}", "note": f"ring {number} later"} for number in numbers]
    new = without_personal_data(call_of("caller: Hi", tool("find", rows)))[0].tool_calls[0].result
    assert len({row["phone"] for row in new}) == len(numbers)
    assert all(row["note"] == f"ring {row['phone'][2:]} later" for row in new)
    assert not any(str(number) in json.dumps(new) for number in numbers)


@given(
    st.text(),
    st.dictionaries(st.sampled_from(["dob", "phone", "last_name", "card_number", "pin", "street"]), st.text()),
)
def test_any_text_can_be_scanned(said, record):
    call, _ = without_personal_data(call_of(f"caller: {said}", tool("find", record)))
    assert call.tool_calls[0].result.keys() == record.keys()


def test_a_value_is_replaced_in_the_files_of_a_turn_too():
    bill = Attachment(name="bill.txt", text="Sent to ann@mail.example")
    call = call_of(Turn(speaker="caller", text="My email is ann@mail.example", files=[bill]))
    assert "ann@mail.example" not in without_personal_data(call)[0].model_dump_json()


def test_a_retried_pin_is_not_written_to_the_test(folder, sdk):
    clinic(folder)
    call_id = store(sdk, "agent: What is your PIN?", "caller: 7391", "agent: Wrong, try again", "caller: 9157")
    assert sdk.make_test_from_call(call_id, save=True).test["caller"]["script"] == ["9123", "9124"]


@pytest.mark.parametrize("presses", [["7391#"], list("7391#")])
def test_a_keyed_pin_is_replaced(presses):
    call, kinds = without_personal_data(call_of("agent: Enter your PIN.", *(KeyPress(keys=keys) for keys in presses)))
    assert (kinds, "".join(press.keys for press in call.keypad)) == ("pin", "9123#")


@pytest.mark.parametrize(
    ("said", "stored", "new_said", "new_stored"),
    [
        (
            "IBAN GB82 WEST 1234 5698 7654 32",
            {"iban": "GB82WEST12345698765432"},
            "IBAN GB90 WEST 0000 0000 0001 23",
            {"iban": "GB90WEST00000000000123"},
        ),
        ("Hi", {"passport_number": "X1234567"}, "Hi", {"passport_number": "X9000123"}),
        ("Hi", '{"last_name": "Vance"}', "Hi", '{"last_name": "Avery"}'),
        (
            "Hi",
            {"name": {"first": "Nora"}, "tel": "4155552671"},
            "Hi",
            {"name": {"first": "Avery"}, "tel": "2025550100"},
        ),
        ("born 21.03.1985", {"dob": "1985-03-21"}, "born 13.01.1985", {"dob": "1985-01-13"}),
        ("born 9/3/84", {"dob": "1984-03-09"}, "born 13/01/84", {"dob": "1984-01-13"}),
        ("my phone is 555-2671", {"phone": "+14155552671"}, "my phone is 555-0100", {"phone": "+14155550100"}),
        ("PIN 2027. Pay $2027 on 2027-03-21", {"amount": 2027}, "PIN 9123. Pay $2027 on 2027-03-21", {"amount": 2027}),
        ("a@mail.test", {"url": "/?to=a%40mail.test"}, "person1@example.org", {"url": "/?to=person1%40example.org"}),
        ("My name is Mark Lee", {"text": "Hello Mark"}, "My name is Avery Ellison", {"text": "Hello Avery"}),
    ],
)
def test_values_as_tools_hold_them(said, stored, new_said, new_stored):
    call, _ = without_personal_data(call_of(f"caller: {said}", tool("find", stored)))
    assert (call.turns[0].text, call.tool_calls[0].result) == (new_said, new_stored)


@pytest.mark.parametrize(
    ("answer", "reply", "new"),
    [
        ("Nora Vance", "OK", "Avery Ellison"),
        ("it's nora vance", "Thanks, Nora.", "it's avery ellison"),
        ("I'm Nora.", "Hi Nora", "I'm Avery."),
        ("billing question", "I can help with billing.", "billing question"),
        ("my name is misspelled", "Thank you.", "my name is misspelled"),
    ],
)
def test_a_name_that_was_asked_for(answer, reply, new):
    call, _ = without_personal_data(call_of("agent: What is your name?", f"caller: {answer}", f"agent: {reply}"))
    assert call.turns[1].text == new and "Nora" not in call.turns[2].text
