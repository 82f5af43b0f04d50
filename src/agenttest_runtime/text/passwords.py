"""Telling a password from the words around it, and from what people say when they do not give one."""

import re
from collections.abc import Iterator

from agenttest_runtime.text.personal import Found

PASSWORD = r"pass ?(?:word|phrase)|(?:security|secret) (?:answer|word|phrase)|memorable word|maiden name"

# One of these makes a sentence of the words that it is among.
_GRAMMAR = re.compile(
    r"""(?ix)\b(?:i|me|my|we|you|your|it|that|this|the|a|an|is|are|was|be|been|do|does|did|have|has|can|cannot|could
    |will|would|not|no|never|to|for|of|on|in|at|with|and|or|but|too|so|very|what|why|how|which|where|who|when
    |dont|cant|forgot|forgotten|forget|lost|reset|password|passphrase|please|\w+n['’]t)\b"""
)
_REPLIES = re.compile(
    r"""(?ix)yes|yeah|yep|yup|nope|nah|ok|okay|sure|fine|alright|right|correct|good|great|thanks|hello|hi|hey|bye
    |goodbye|sorry|pardon|huh|h?m+|u[mh]+|oh|wait|hold|one|just|moment|second|sec|minute|help|agent|human|person
    |operator|representative|customer|service|support|cancel|stop|skip|quit|exit|back|go|ahead|start|over|again|repeat
    |try|done|ready|maybe|later|now|still|nevermind|dunno|unsure|unknown|none|nothing|wrong|incorrect|invalid|valid
    |broken|weak|strong|long|short|old|new|same|different|case|sensitive|secure|safe|private|secret|blank|empty|gone
    |active|set|sent|enough|already|here|there|today|working|missing|failing|checking|looking|expired|locked|blocked
    |changed|rejected|denied|disabled|compromised|stolen|hacked|saved|required|needed|updated|absolutely|certainly
    |definitely|really|seriously"""
)
_LEAD_IN = re.compile(
    rf"""(?ix)(?:(?:yes|yeah|sure|ok|okay|oh|u[mh]+|sorry|oops|no|well|actually|then|maybe|please|try|use|how\ about
    |i\ think|i\ meant?|(?:it|that)(?:['’]?s|\ is|\ was|\ should\ be|\ must\ be)|make\ it
    |(?:my|the)\ (?:\w+\ )?(?:{PASSWORD}|answer)(?:['’]s|\ is|:))[\s,.:!]+){{0,6}}"""
)
_USERNAME = re.compile(r"[\w.@-]{1,80}(?: and|,| /) (?=\S+$)")
_CLAUSE = re.compile(r"(?i).{1,80}?(?=[.,;!?]+(?:\s|$)|[\"”]|\s(?:and|but|thanks|please|i think)\b|\s*$|\n)")
_QUOTED = re.compile(r"[\"“'‘]([^\"“”\n]{3,80}?)[\"”'’](?!\w)")
_WORD = re.compile(r"""[^\s"“‘'(`).,;:?](?:\S{0,200}[^\s"”’'`).,;:?])?""")
_MIXED = re.compile(r"[\d_@#$%^&*+=~]|[a-z][A-Z]|\w[!?]\w")
_QUANTITY = re.compile(r"(?i)[$€£#]?[\d.,:/-]+(?:st|nd|rd|th|[ap]m|[%#*]|s|-[a-z]{3,})?!?|2fa|i(?:phone|pad|os)|\W+")
_STATED = re.compile(
    rf"(?i)\b(?P<own>(?:my|temporary|new) (?:\w+['’]?s? )?)?(?:{PASSWORD})"
    r"(?P<is> is| was|['’]s| will be| should be|:)? +"
)


def mixed_words(text: str) -> list[Found]:
    """Words that are no word of a language and no quantity, such as `hunter22`."""
    return [_found(text, *word.span()) for word in _WORD.finditer(text) if _is_mixed(word[0])]


def given_password(text: str, with_username: bool) -> list[Found]:
    """The password in an answer to a request for one."""
    text_start = len(text) - len(text.lstrip())
    lead_in = (with_username and _USERNAME.match(text, text_start)) or _LEAD_IN.match(text, text_start)
    return [*_phrase_at(text, lead_in.end() if lead_in else text_start), *mixed_words(text)]


def stated_passwords(text: str) -> Iterator[Found]:
    """As in "my password is correct horse battery"."""
    for stated in _STATED.finditer(text):
        word = _WORD.match(text, stated.end(), stated.end() + 200)
        if word and _is_mixed(word[0]):
            yield _found(text, *word.span())
        elif stated["own"] and stated["is"]:
            yield from _phrase_at(text, stated.end())


def plain_words_at(text: str, start: int) -> str:
    """Up to three words that are given as an answer, such as a name, and are no sentence or stock reply."""
    lead_in = _LEAD_IN.match(text, start)
    clause = _CLAUSE.match(text, lead_in.end() if lead_in else start)
    words = clause[0].split() if clause else []
    plain = len(words) <= 3 and all(re.fullmatch(r"[^\W\d_]+(?:['’-][^\W\d_]+)*", word) for word in words)
    return " ".join(words) if plain and not any(is_reply(w) or _GRAMMAR.search(w) for w in words) else ""


def is_reply(word: str) -> bool:
    """A word that is said about a password, such as "incorrect"."""
    return bool(_REPLIES.fullmatch(word))


def _phrase_at(text: str, start: int) -> list[Found]:
    """A password of plain words, or one that is spelt out."""
    if quoted := _QUOTED.match(text, start):
        return [_found(text, *quoted.span(1))]
    clause = _CLAUSE.match(text, start)
    if not clause or len(clause[0]) < 3 or not clause[0][0].isalpha():
        return []
    words = clause[0].split()
    spelt = len(words) > 3 and sum(len(word) == 1 for word in words) * 2 > len(words)
    ordinary = len(words) > 6 or _GRAMMAR.search(clause[0]) or all(map(is_reply, words))
    return [_found(text, *clause.span())] if spelt or not (ordinary or any(map(_is_mixed, words))) else []


def _is_mixed(word: str) -> bool:
    return len(word) > 3 and bool(_MIXED.search(word)) and not _QUANTITY.fullmatch(word)


def _found(text: str, start: int, end: int) -> Found:
    return Found("password", start, end, text[start:end], text[start:end].casefold())
