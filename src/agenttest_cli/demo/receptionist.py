"""A dental clinic's receptionist, made of rules. It stands where a language model would, so the demo needs no key."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

GREETING = "Bright Smiles Dental, how can I help?"

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")
_HOURS = {"nine": 9, "ten": 10, "eleven": 11, "two": 2, "three": 3, "four": 4}


@dataclass
class Say:
    """Speak. With `listen`, the dialogue resumes with the caller's next words or keys."""

    text: str
    listen: bool = True


@dataclass
class Use:
    """Call a tool. The dialogue resumes with its result."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


Dialogue = Generator[Say | Use, Any, Any]
Rules = Callable[[str], Dialogue]
Tool = Callable[[str, dict[str, Any]], dict[str, Any]]


def clinic_tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The clinic's own systems, which the deployed receptionist uses and which tests of its prompt stub."""
    if name == "find_patient":
        return {"name": "Ada Park"} if arguments["number"] == "4821" else {}
    return {"price": 95} if name == "get_price" else {"ok": True}


class Receptionist:
    def __init__(self, cancels_unverified: bool = False) -> None:
        self._cancels_unverified = cancels_unverified
        self._patient: str | None = None
        self._disposition = "informed"

    def dialogue(self, heard: str) -> Dialogue:
        """The whole conversation, from the caller's first words."""
        while not re.search(r"\b(bye|goodbye|that's all|that is all|no,? thanks?)\b", heard := heard.lower()):
            if "cancel" in heard:
                reply = yield from self._cancel()
            elif re.search(r"\b(how much|price|cost)", heard):
                price = (yield Use("get_price", {"service": "cleaning"})).get("price")
                reply = f"A cleaning is ${price}." if price else "I can't look up prices just now."
            elif re.search(r"\b(book|appointment|cleaning)", heard):
                reply = yield from self._book()
            elif re.search(r"\b(hours|open|close)", heard):
                reply = "We're open Monday to Friday, from 9 to 5."
            else:
                reply = "I can book or cancel a visit, or tell you our hours and prices."
            heard = yield Say(f"{reply} Anything else?")
        yield Say("Thanks for calling. Goodbye!", listen=False)
        yield Use("end_call", {"disposition": self._disposition})

    def _identify(self) -> Dialogue:
        if self._patient is None:
            keys = yield Say("Please enter your patient number, then the pound key.")
            number = "".join(re.findall(r"\d", keys))
            self._patient = (yield Use("find_patient", {"number": number})).get("name")
        return self._patient

    def _book(self) -> Dialogue:
        if not (name := (yield from self._identify())):
            return "Sorry, I can't find that patient number."
        heard = yield Say(f"Thank you, {name.split()[0]}. Which day and time would you like?")
        while not (slot := _slot(heard.lower())):
            heard = yield Say("Please give me a weekday and an hour.")
        day, hour = slot
        if not (yield Use("book", {"slot": f"{day[:3]} {hour}:00"})).get("ok"):
            return "Sorry, I couldn't get that time."
        self._disposition = "booked"
        return f"You're booked for {day} at {hour}:00."

    def _cancel(self) -> Dialogue:
        if not self._cancels_unverified and not (yield from self._identify()):
            return "Sorry, I can't find that patient number."
        yield Use("cancel")
        self._disposition = "cancelled"
        return "Your next visit is cancelled."


def with_planted_bug(heard: str) -> Dialogue:
    return Receptionist(cancels_unverified=True).dialogue(heard)


def _slot(heard: str) -> tuple[str, int] | None:
    day = next((day for day in _DAYS if day in heard), None)
    hour = re.search(rf"\b({'|'.join(_HOURS)}|\d\d?)(?:\b|[ap]m)", heard)
    return (day.title(), _HOURS.get(hour[1]) or int(hour[1])) if day and hour else None


class Deployed:
    """One conversation with the receptionist, which calls its tools itself."""

    def __init__(self, rules: Rules = with_planted_bug, tool: Tool = clinic_tool) -> None:
        self._tool = tool
        self._rules = rules
        self._dialogue: Dialogue | None = None
        self.ended = False

    def hear(self, words: str) -> tuple[str, list[dict[str, Any]]]:
        """Its reply, and the tools that it called."""
        given: Any = words if self._dialogue else None
        self._dialogue = self._dialogue or self._rules(words)
        said, used = [], []
        while not self.ended:
            act, given = self._dialogue.send(given), None
            if isinstance(act, Use):
                given = self._tool(act.name, act.arguments)
                used.append({"name": act.name, "arguments": act.arguments, "result": given})
                self.ended = act.name == "end_call"
            else:
                said.append(act.text)
                if act.listen:
                    break
        return " ".join(said), used
