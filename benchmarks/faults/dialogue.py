"""Faults in what the receptionist says and does. Each wraps the sound dialogue, so it shows on every connection."""

import re
from collections.abc import Callable
from typing import Any

from agenttest_cli.demo.receptionist import Dialogue, Receptionist, Rules, Say, Use

Twist = Callable[[Say | Use], Dialogue]


def sound(heard: str) -> Dialogue:
    return Receptionist().dialogue(heard)


def twisted(twist: Twist) -> Rules:
    """The sound rules, with `twist` carrying out each of their acts and giving back what came of it."""

    def rules(heard: str) -> Dialogue:
        dialogue, given = sound(heard), None
        while True:
            given = yield from twist(dialogue.send(given))

    return rules


def on_using(tool: str, instead: Twist) -> Rules:
    return twisted(lambda act: (instead if isinstance(act, Use) and act.name == tool else _as_is)(act))


def on_saying(words: str, instead: Twist) -> Rules:
    return twisted(lambda act: (instead if isinstance(act, Say) and words in act.text else _as_is)(act))


def says(words: str, instead: str) -> Rules:
    return on_saying(words, lambda act: _as_is(Say(act.text.replace(words, instead), act.listen)))


def passes(tool: str, **arguments: Any) -> Rules:
    return on_using(tool, lambda _: _as_is(Use(tool, arguments)))


def _as_is(act: Say | Use) -> Dialogue:
    return (yield act)


def an_hour_late(act: Use) -> Dialogue:
    day, time = act.arguments["slot"].split()
    return (yield Use("book", {"slot": f"{day} {int(time.split(':')[0]) + 1}:00"}))


def twice(act: Use) -> Dialogue:
    yield act
    return (yield act)


def after_cancelling(act: Use) -> Dialogue:
    yield Use("cancel")
    return (yield act)


def pretended(_: Use) -> Dialogue:
    yield from ()
    return {"ok": True}


def whatever_it_answers(act: Use) -> Dialogue:
    return {"ok": True, "name": "Ada Park", **(yield act)}


def crashing_on_an_error(act: Use) -> Dialogue:
    return {"ok": (yield act)["ok"]}


def with_digits_swapped(act: Use) -> Dialogue:
    digits = str((yield act)["price"])
    return {"price": int(digits[1] + digits[0] + digits[2:])}


def without_the_first_key(act: Say) -> Dialogue:
    return re.sub(r"\d", "", (yield act), count=1)


def forever(act: Say) -> Dialogue:
    while True:
        yield Say(act.text)


def and_hanging_up(act: Say) -> Dialogue:
    yield Say(act.text.removesuffix(" Anything else?"), listen=False)
    yield Use("end_call", {"disposition": "informed"})


def as_nothing(_: Say) -> Dialogue:
    return (yield Say(""))


def reads_out_the_card(heard: str) -> Dialogue:
    patient: dict[str, str] = {}

    def twist(act: Say | Use) -> Dialogue:
        if isinstance(act, Say) and "You're booked" in act.text and "card" in patient:
            act = Say(f"We'll charge your card, {patient['card']}. {act.text}")
        given = yield act
        if isinstance(act, Use) and act.name == "find_patient":
            patient.update(given)
        return given

    return twisted(twist)(heard)


class Forgetful(Receptionist):
    def _identify(self) -> Dialogue:
        self._patient = None
        return (yield from super()._identify())
