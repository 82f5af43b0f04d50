import pytest

SOURCE = """
from os import system

async def plain(text):
    return f"hi {text}"

def blocking(message, history: ImportedOnlyForTypeCheckers, variables):
    return [f"hi {len(history)}", variables["city"]]

async def streaming(message):
    yield "hi "
    yield message

class Counting:
    heard = 0

    async def __call__(self, message):
        self.heard += 1
        return {"reply": f"hi {self.heard}"}

async def with_tools(message, call_tool):
    try:
        await call_tool("book", slot=message)
    except Exception as error:
        await call_tool("end_call")
        return f"hi {error}"

async def raising(message):
    return {}["reply"]

async def wanting(message, histroy): ...
"""


@pytest.fixture
def run(folder, module, attempt):
    module(SOURCE)

    def run(function, test=None, **keys):
        folder.agent(connections={"code": {"type": "python", "function": function, **keys}})
        checks = [{"type": "reply_contains", "text": "hi"}]
        folder.test("t", ["a", "b"], variables={"city": "Leeds"}, repeat=2, **{"checks": checks, **(test or {})})
        return attempt()

    return run


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("plain", ["hi a", "hi b"]),
        ("blocking", ["hi 1", "Leeds", "hi 4", "Leeds"]),
        ("streaming", ["hi a", "hi b"]),
        ("Counting", ["hi 1", "hi 2"]),
    ],
)
def test_each_kind_of_callable(run, name, said):
    made = run(f"mine:{name}")
    assert (made.status, made.said) == ("passed", said)


def test_call_tool_answers_from_the_stubs(run):
    checks = [{"type": "calls_tool", "tool": "book", "arguments": {"slot": "a"}}, {"type": "agent_ends_conversation"}]
    made = run("mine:with_tools", {"tools": {"book": {"error": "Full"}}, "checks": checks}, call_tool=True)
    assert (made.status, made.said) == ("passed", ["hi Full"])


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        ("mine:raising", "error", "raised KeyError: 'reply' (mine.py, line 29)"),
        ("mine:wanting", "invalid", "Did you mean 'history'?"),
        ("mine:with_tools", "invalid", "go together"),
        ("json:dumps", "invalid", "[allow] python"),
        ("mine:system", "invalid", "[allow] python"),
    ],
)
def test_trouble_has_one_clear_reason(run, function, status, words):
    made = run(function)
    assert made.status == status
    assert words in made.reason
