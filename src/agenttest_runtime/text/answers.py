"""Secrets that are known by having been asked for, however many tries the caller takes."""

import re
from dataclasses import dataclass, field

from agenttest_runtime.text.labels import SECRET_CODE
from agenttest_runtime.text.passwords import PASSWORD, given_password, mixed_words
from agenttest_runtime.text.personal import BUSINESS, Found, Kind, digit_runs, is_amount, scan

CODE = rf"{SECRET_CODE}|(?:the|my|your|a|that|this|new) code|code (?:we|i|that|you|from|sent)"
SSN = r"ssn|social security|(?:your|my) social(?! media)"

_SUBJECTS: dict[Kind, str] = {
    "password": rf"(?:{PASSWORD}|security question|first pet)(?! (?:reset|manager|hint|policy))",
    "pin": rf"pin|pass ?code|cv[vc]2?|otp|2fa|{CODE}|^code|digits on the back|(?:digits|number) we (?:just )?sent",
    "ssn": rf"{SSN}|tax id|(?:passport|licen[cs]e|national insurance) number|national id",
    "card": r"card (?:number|details)|number on (?:\w+ ){1,4}card",
    "account": r"(?:account|routing) number|iban|sort code",
    "date_of_birth": r"date of birth|birth ?da(?:te|y)|born|dob",
}
_SUBJECT = re.compile(rf"\b(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _SUBJECTS.items())})\b")
_OPEN_CODE = re.compile(
    r"\b(?:zip|postal|post|area|country|promo|promotional|discount|coupon|voucher|error|status|product|item|booking"
    r"|reference|tracking|airport|dress) code|\bcode (?:for|on|of) (?:the|your) (?:discount|coupon|product|item|error)"
)
_LAST_DIGITS = re.compile(r"\blast (?:four|4)\b")
_SENTENCE = re.compile(r"[^.?!\n]+[.?!]*")
_TELL = "enter|re-?enter|type|retype|key in|provide|give|tell|say|confirm|verify|share|send|need|repeat|read|spell"
_REQUEST = re.compile(rf"\?|:\W{{0,5}}$|\b(?:{_TELL}|please|choose|try)\b")
_FOR_PASSWORD = re.compile(
    rf"(?:\b(?:{_TELL}|what(?:['’]s| is| was)?|have|get|choose|pick|create|and|with(?= your \w+ to))\b"
    rf"(?: (?:me|us|in|out))?|^\W*(?:now|then|please)?) ?(?:(?:your|the|a) )?(?:[\w'’]+ )??(?:{PASSWORD})"
    r"|\bwhat would you like\b|\bfirst pet\b|\bsecurity question\b"
)
_SOMETHING_ELSE = re.compile(
    rf"\b(?:{BUSINESS}|year|amount|price|name|username|e-?mail|address|phone|date|what time"
    r"|how (?:many|much|can|may)|else)\b"
)
_THE_SAME = re.compile(
    r"\b(?:again|more time|once more|retry|re-?enter|retype|repeat|another|wrong|incorrect|invalid|not (?:right|correct"
    r"|valid)|match|(?:not|\w+n['’]t) (?:work|catch|get|hear|recogni[sz]e)|failed|declined|rest|go (?:on|ahead)"
    rf"|still there|ready|take your time|(?:{_TELL}|check|what is|what['’]s|what does) (?:me )?(?:it|that|them))\b"
)
_NOT_A_SECRET = re.compile(rf"(?i)\b(?:(?:{BUSINESS}|ending)(?: number| id| code)?(?: is| in)?|since|(?<!ed )in)\W+$")
_FILLER = re.compile(r"(?i)\b(?:it|its|is|s|try|ok|okay|oh|sorry|no|actually|maybe|then|i|mean|meant|thanks)\b|\W")


@dataclass
class Question:
    """What the agent is waiting to be told. Give it each turn in order."""

    kinds: list[Kind] = field(default_factory=list)
    asked: bool = False
    """False where the secret was only mentioned, or is given already. Then only a value on its own is an answer."""
    in_words: bool = False
    """A password was asked for in so many words, so that plain words may be it."""
    with_username: bool = False
    answered: bool = False

    def hear_agent(self, text: str) -> None:
        said = text.lower()
        sentences = [each.strip() for each in _SENTENCE.findall(said)]
        requests = [each for each in sentences if _REQUEST.search(each) or _SUBJECT.fullmatch(each)]
        if kinds := _subjects(requests):
            asks_password = any(map(_FOR_PASSWORD.search, requests))
            self.kinds, self.asked, self.in_words, self.answered = kinds, True, asks_password, False
            self.with_username = any(word in said for word in ("username", "user name", "login", "email"))
        elif requests and _moves_on(requests[-1], said):
            self.kinds, self.in_words = [], False
        else:
            if (kinds := _subjects(sentences)) and kinds != self.kinds:
                self.kinds, self.asked, self.in_words = kinds, False, False
            again = bool(_THE_SAME.search(said))
            self.asked, self.answered = again or (self.asked and not self.answered), False

    def hear_caller(self, text: str) -> list[Found]:
        found = self._answers(text) if self.kinds else []
        if not self.asked:
            found = [each for each in found[:1] if _alone(text, each.start, each.end)]
        self.answered |= bool(found)
        return found

    def _answers(self, text: str) -> list[Found]:
        found: list[Found] = []
        if "date_of_birth" in self.kinds and self.asked:
            found += [each for each in scan(text, "birth") if each.kind == "date_of_birth"]
        if "password" in self.kinds and self.asked and self.in_words:
            found += given_password(text, self.with_username)
        elif "password" in self.kinds or "pin" in self.kinds:
            found += mixed_words(text)
        kinds = [kind for kind in self.kinds if kind != "date_of_birth"]
        for start, end, digits in digit_runs(text) if kinds else ():
            kind = next((kind for kind in kinds if (kind == "pin") == (len(digits) <= 6)), kinds[0])
            whole = len(digits) >= (6 if kind in ("card", "account") else 4)
            if (whole or _alone(text, start, end)) and not is_amount(text, start, end):
                found.append(Found(kind, start, end, text[start:end], digits))
        return [each for each in found if not _NOT_A_SECRET.search(text[max(0, each.start - 30) : each.start])]


def _moves_on(request: str, said: str) -> bool:
    if _SOMETHING_ELSE.search(request):
        return "try again" not in said
    return not (_THE_SAME.search(said) or _SUBJECT.search(said))


def _alone(text: str, start: int, end: int) -> bool:
    return len(text) - (end - start) < 60 and not _FILLER.sub("", f"{text[:start]} {text[end:]}")


def _subjects(sentences: list[str]) -> list[Kind]:
    """The last four digits of a card or an account are no secret. Those of a social security number are."""
    kinds: dict[Kind, None] = {}
    for sentence in sentences:
        whole = not _LAST_DIGITS.search(sentence)
        for match in _SUBJECT.finditer(_OPEN_CODE.sub("", sentence)):
            kinds |= {kind: None for kind in _SUBJECTS if match[kind] and (whole or kind not in ("card", "account"))}
    return list(kinds)
