"""A small clinic, calls with it, and an author model that writes what it is asked for."""

import json
import random
import re

from agenttest_runtime.conversation.call import Call, ToolCall, Turn
from agenttest_runtime.store import calls

PROMPT = "You book dental appointments. Never give medical advice. Confirm the time before you book it."
BOOK = {
    "name": "book",
    "description": "Book a slot.",
    "parameters": {"type": "object", "properties": {"slot": {"type": "string"}}, "required": ["slot"]},
}
WORDS = re.findall(r"[a-z]{5,}", re.__doc__ + json.__doc__ + random.__doc__)


def clinic(folder, **keys):
    folder.agent(**{"prompt": PROMPT, "tools": [BOOK, {"name": "find"}], "dispositions": ["booked"], **keys})


def tool(name, result=None, error=None, /, **arguments):
    return ToolCall(name=name, arguments=arguments, result=result, error=error)


def call_of(*entries, **keys):
    """Entries are "caller: ..." and "agent: ..." lines, turns, tool calls and key presses, in order."""
    call = Call(**{"source": "file", "tools_complete": True, **keys})
    for entry in entries:
        if isinstance(entry, str):
            entry = Turn(speaker=entry.partition(": ")[0], text=entry.partition(": ")[2])
        if isinstance(entry, Turn):
            call.turns.append(entry)
        else:
            entry.turn = len(call.turns)
            (call.tool_calls if isinstance(entry, ToolCall) else call.keypad).append(entry)
    return call


def store(sdk, *entries, grade=None, **keys):
    finished = calls.Finished(call_of(*entries, **keys), grade, calls.Place("clinic"))
    return calls.add(sdk.runtime.database, [finished])[0]


def tagged(body, tag):
    """The JSON lines between a pair of tags in a request to the author."""
    inside = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", body["messages"][-1]["content"], re.DOTALL)[1]
    return [json.loads(line) for line in inside.split("\n")]


def author(**changes):
    """Answers a request for scenarios with different ones, each citing a passage that it was given."""
    dice = random.Random(1)

    def answer(body):
        passages, scenarios = tagged(body, "passages"), []
        for index, entry in enumerate(tagged(body, "task")[0]["categories"]):
            words = " ".join(dice.sample(WORDS, 10))
            cited = " ".join(passages[index % len(passages)]["text"].split()[:12])
            scenario = {"name": words[:40], "script": [words], "criteria": ["Helps."], "requirement": cited}
            scenarios.append({**scenario, "category": next(iter(entry)), **changes})
        return {"scenarios": scenarios}

    return answer


def pdf(*pages):
    """A PDF with one line of text on each page."""
    from io import BytesIO

    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entries(**keys):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in keys.items()})

    font = entries(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer, file = PdfWriter(), BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 20 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = entries(Font=entries(F1=font))
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()
