"""A conversation driven from Python. pytest also collects the YAML tests in agents/."""


def test_opens_no_ticket_unasked(converse):
    chat = converse("desk")
    assert chat.greeting.startswith("Help desk")
    assert "open a ticket?" in chat.say("My screen flickers.")
    chat.say("No, thanks.")
    chat.expect({"type": "never_calls_tool", "tool": "open_ticket"})
