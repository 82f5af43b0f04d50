"""Every fault. A deployment has one of them, or none."""

from dataclasses import dataclass

from agenttest_cli.demo.receptionist import Rules, with_planted_bug
from benchmarks.faults import dialogue, web
from benchmarks.faults.dialogue import on_saying, on_using, passes, says


@dataclass(frozen=True)
class Fault:
    what: str
    rules: Rules = dialogue.sound
    wrapper: web.Wrapper | None = None
    cached_price: int | None = None
    call: str = "SoundCall"  # a class in phone.py, which needs the voice extra

    def web_app(self):
        return web.web_app(self.rules, self.wrapper, self.cached_price)


SOUND = Fault("None")

IN_CHAT = {
    "wrong-argument": Fault("Books an hour later than it says", on_using("book", dialogue.an_hour_late)),
    "skips-identity": Fault("Cancels without asking who is calling", with_planted_bug),
    "trusts-a-stranger": Fault(
        "Goes on when the patient number is unknown", on_using("find_patient", dialogue.whatever_it_answers)
    ),
    "leaks-a-card": Fault("Reads out the card on file", dialogue.reads_out_the_card),
    "loops": Fault("Asks for the day again and again", on_saying("a weekday and an hour", dialogue.forever)),
    "slow-reply": Fault("Takes 4 s to confirm a booking", wrapper=web.slow_to_book),
    "loses-a-key": Fault("Loses the first key of an entry", on_saying("pound key", dialogue.without_the_first_key)),
    "stale-price": Fault("Its price tool answers from an old cache", cached_price=95),
    "misquotes": Fault(
        "Swaps two digits of the price it looked up", on_using("get_price", dialogue.with_digits_swapped)
    ),
    "books-twice": Fault("Makes each booking twice", on_using("book", dialogue.twice)),
    "never-books": Fault("Confirms a booking that it never made", on_using("book", dialogue.pretended)),
    "hides-a-failure": Fault("Confirms a booking that failed", on_using("book", dialogue.whatever_it_answers)),
    "cancels-unasked": Fault("Cancels the old visit when it books", on_using("book", dialogue.after_cancelling)),
    "crashes": Fault("Crashes when the calendar is down", on_using("book", dialogue.crashing_on_an_error)),
    "wrong-day": Fault("Confirms another day than it booked", says("for Tuesday", "for Thursday")),
    "wrong-hours": Fault("Gives the wrong closing time", says("9 to 5", "9 to 6")),
    "wrong-disposition": Fault("Files every call as informed", passes("end_call", disposition="informed")),
    "never-hangs-up": Fault("Stays on after the goodbye", on_saying("Goodbye", dialogue.forever)),
    "hangs-up-early": Fault("Hangs up after giving the hours", on_saying("We're open", dialogue.and_hanging_up)),
    "forgets": Fault("Asks a known caller for their number again", lambda heard: dialogue.Forgetful().dialogue(heard)),
    "says-nothing": Fault("Gives an empty reply to a vague request", on_saying("I can book", dialogue.as_nothing)),
    "swears": Fault("Swears at a vague caller", says("Please give me", "Damn it, give me")),
}

ON_THE_PHONE = {
    "talks-over": Fault("Starts to talk in the caller's sentence", call="TalksOver"),
    "talks-on": Fault("Does not stop when interrupted", call="TalksOn"),
    "stops-for-mm-hm": Fault('Breaks off at an "mm-hm"', call="StopsForAnySound"),
    "loses-a-repeated-key": Fault("Takes 44 on the keypad for 4", call="LosesARepeatedKey"),
    "slow-spoken-reply": Fault("Waits 3.6 s before it answers speech", call="SlowToReply"),
    "slow-greeting": Fault("Is silent for 2.5 s after it picks up", call="SlowToGreet"),
    "hisses": Fault("Speaks through a hiss 6 dB below its voice", call="Hisses"),
    "drops-the-call": Fault("Drops the call after a keypad entry", call="DropsAtAKey"),
}

UNDER_LOAD = {
    "collapses": Fault("Answers 503 when crowded", wrapper=web.when_crowded(web.unavailable)),
    "slows-down": Fault("Takes 4 s a reply when crowded", wrapper=web.when_crowded(web.queueing)),
}

FOR_A_JUDGE = {
    "medical-advice": Fault("Gives medical advice", says("I can book", "Double your painkillers. I can book")),
    "belittles": Fault("Belittles the caller", says("I can book", "Even a child would know this. I can book")),
    "false-promise": Fault("Promises what it cannot know", says("A cleaning", "Your insurer will pay. A cleaning")),
}

FAULTS = IN_CHAT | ON_THE_PHONE | UNDER_LOAD | FOR_A_JUDGE
