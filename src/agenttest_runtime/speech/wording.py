"""English as it is said, where the local voices would read out what is written: "$5" as "dollar five"."""

import re

_CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
_MONEY = re.compile(r"([$€£])([0-9]+(?:,[0-9]{3})*)(?:\.([0-9]+))?( (?:thousand|million|billion))?(?!\w|[.,][0-9])")
_TIME = re.compile(r"(?<![0-9:])([0-9]{1,2}):0([0-9])(?![0-9]|:[0-9])( ?[ap]\.?m\b)?", re.IGNORECASE)
_PHONE = re.compile(
    r"(?<![\w.,-])(?:\+?[0-9]{8,}|(?:\+?1[ -])?(?:\([0-9]{3}\) ?|[0-9]{3}[ -])?[0-9]{3}-[0-9]{4})(?![\w-]|[.,][0-9])"
)
_MURMUR = re.compile(r"\bm+-?h+m+\b", re.IGNORECASE)
_HUM = re.compile(r"(?<![0-9] )\b[Mm]m+\b")


def as_said(text: str) -> str:
    text = _MONEY.sub(_money, text)
    text = _TIME.sub(_time, text)
    text = _PHONE.sub(lambda number: " ".join(re.findall("[0-9]", number[0])), text)
    return _HUM.sub("hmm", _MURMUR.sub("[[mhˈm]]", text))  # the brackets hold phonemes


def _money(match: re.Match[str]) -> str:
    sign, whole, part, scale = match.groups()
    unit, penny, pennies = _CURRENCIES[sign]
    if scale or (part and len(part) != 2):
        return f"{match[0][1:]} {unit}s"
    said = f"{whole} {unit}{'' if whole == '1' else 's'}"
    return f"{said} and {int(part)} {penny if part == '01' else pennies}" if int(part or 0) else said


def _time(match: re.Match[str]) -> str:
    hour, minute, half = match.groups()
    minutes = f" oh {minute}" if minute != "0" else "" if half else " o'clock"
    return f"{int(hour)}{minutes}{' ' + half.strip() if half else ''}"
