import os

import jsonschema
import pytest

from agenttest_runtime.definitions.schemas import schema_of
from agenttest_sdk import AgentTest, DefinitionError, NotAllowedError, NotFoundError

HELLO = {"name": "Hello", "caller": {"script": ["Hi"]}, "checks": [{"type": "reply_contains", "text": "hi"}]}


@pytest.fixture(autouse=True)
def clinic(folder):
    folder.agent(
        prompt="Be kind.", tools=[{"name": "find_slots"}], transfers={"agents": ["other"]}, dispositions=["booked"]
    )


def test_a_rewrite_keeps_comments_and_layout(folder, sdk):
    file = folder.write(
        "agents/clinic/tests/hello.yaml",
        """\
        # Why this matters.
        name: Hello   # the title
        tags: [old]
        # Who calls.
        caller:
          script:
            - Hi      # first
            - keep: out
        """.replace("- keep: out", "- 10:30"),
    )
    sdk.write_test("clinic", {**HELLO, "caller": {"script": ["Hi", "New", "10:30"]}}, overwrite=True)
    text = file.read_text()
    assert all(comment in text for comment in ("# Why this matters.", "# the title", "# Who calls.", "# first"))
    assert sdk.get_definition("test", "clinic", "hello").definition["caller"]["script"] == ["Hi", "New", "10:30"]
    assert "tags" not in text


def test_a_file_is_replaced_only_when_asked(sdk):
    sdk.write_test("clinic", HELLO)
    with pytest.raises(DefinitionError, match="already exists"):
        sdk.write_test("clinic", {**HELLO, "description": "second"})
    assert sdk.get_definition("test", "clinic", "hello").definition == HELLO
    sdk.delete_definition("test", "clinic", "hello")
    assert sdk.get_definition("test", "clinic").ids == []


@pytest.mark.parametrize("name", ["../../x", "/x", "a/b", "a\\b", ".hidden", "x" * 300, "a\0"])
def test_a_name_cannot_leave_its_folder(sdk, name):
    with pytest.raises(DefinitionError, match="cannot name a file"):
        sdk.write_test("clinic", HELLO, id=name)
    with pytest.raises(DefinitionError, match="cannot name a file"):
        sdk.write_agent(name, {"prompt": "x"})


def test_an_agent_cannot_read_files_outside_the_workspace(folder, sdk, tmp_path):
    (tmp_path / "private.md").write_text("private")
    (folder.root / "agents/clinic/link.md").symlink_to(tmp_path / "private.md")
    for place in ("../../../private.md", "link.md"):
        folder.agent(prompt="x", knowledge=[place])
        with pytest.raises(NotAllowedError, match="outside the workspace"):
            sdk.publish_agent("clinic")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"tools": {"FindSlots": {}}}, "Did you mean 'find_slots'"),
        ({"tools": {"transferToVoiceAgent": {}}}, "Did you mean 'transfer_to_voice_agent'"),
        ({"tools": {"end_call": {"response": {}}}}, "cannot be stubbed"),
        ({"checks": [{"type": "never_calls_tool", "tool": "refund"}]}, "no tool 'refund'"),
        ({"checks": [{"type": "ends_with_disposition", "disposition": "boked"}]}, "Did you mean 'booked'"),
        ({"checks": [{"type": "sets_variable", "variable": "plan"}]}, "declares no variable"),
        ({"variables": {"plan": "gold"}}, "declares no variable"),
        ({"caller": {"script": [{"keypad": "1"}]}}, "takes no keys"),
        ({"caller": {"script": ["Hi"], "contact": {}}}, "Add caller.number"),
        ({"caller": {"script": ["Hi"], "number": "555"}}, "E.164"),
        ({"caller": {"script": ["Hi"], "number": "+15555550123", "contact": {}}}, "never read this contact"),
        ({"caller": {"script": ["Hi"], "number": "+15555550123", "memory": {}}}, "never read this memory"),
    ],
)
def test_saving_refuses_what_the_agent_cannot_use(sdk, change, said):
    with pytest.raises(DefinitionError, match=said):
        sdk.write_test("clinic", HELLO | change)
    assert sdk.list_tests("clinic").tests == []


@pytest.mark.parametrize(
    ("tool", "said"), [("update_contact", "needs a contact"), ("lookup_contact", "needs a number")]
)
def test_contact_tools_need_their_inputs(folder, sdk, tool, said):
    folder.agent(prompt="x", contacts=True)
    with pytest.raises(DefinitionError, match=said):
        sdk.write_test("clinic", HELLO | {"tools": {tool: {"call_for_real": True}}})


def test_a_broken_file_can_be_read_in_order_to_mend_it(folder, sdk):
    folder.write("agents/clinic/tests/bad.yaml", "name: [oops")
    view = sdk.get_definition("test", "clinic", "bad")
    assert (view.text, view.definition) == ("name: [oops", None)
    assert sdk.list_tests("clinic").tests[0].problem == view.problem


def test_wrong_names_and_arguments_get_the_nearest_right_one(sdk, tmp_path):
    with pytest.raises(NotFoundError, match="Did you mean 'clinic'"):
        sdk.list_tests("clinik")
    with pytest.raises(DefinitionError, match="Did you mean 'suite'"):
        sdk.run_suite("clinic", suit="smoke")
    with AgentTest(tmp_path) as elsewhere, pytest.raises(NotFoundError, match="agenttest init"):
        elsewhere.list_agents()


def test_the_schema_accepts_and_refuses_as_we_do():
    checker = jsonschema.Draft202012Validator(schema_of("test"))
    assert checker.is_valid({**HELLO, "caller": {"script": ["Hi", {"keypad": "1#"}]}, "tags": "one"})
    assert not checker.is_valid({**HELLO, "checks": [{"type": "reply_contains", "txet": "hi"}]})


def test_knowledge_in_a_folder_that_cannot_be_read_is_not_left_out(folder, sdk, monkeypatch):
    folder.agent(prompt="x", knowledge=["kb"])
    folder.write("agents/clinic/kb/hours.md", "Nine to five.")
    closed = folder.write("agents/clinic/kb/prices/cleaning.md", "$120").parent
    scandir = os.scandir

    def refusing(path):  # no mode keeps root out
        if str(path) == str(closed):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(DefinitionError, match="kb/prices cannot be read"):
        sdk.publish_agent("clinic")


def test_a_path_that_starts_with_no_users_name_is_not_found(folder, sdk):
    folder.agent()
    with pytest.raises(NotFoundError, match="~Downloads/callers"):
        sdk.import_profile("clinic", "~Downloads/callers.csv")
