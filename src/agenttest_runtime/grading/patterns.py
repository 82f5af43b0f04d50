"""Users' regular expressions. One that cannot mean what it seems to is refused, or a check of absence would pass."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

_LITERAL_DOLLAR = re.compile(r"\\[$\\]|\[(?:\\.|[^]\\])*\$(?:\\.|[^]\\])*]")
_SLIPS = {
    re.compile("\x08"): r"In double quotes, \b is a backspace. Use single quotes, or write \\b",
    re.compile(r"\$ ?\(?(?:[0-9]|\\d|\[(?:0-9|1-9|\\d))"): r"$ means the end of the reply. For a dollar sign, write \$",
    re.compile(r"\\b(?:\((?:\?:)?)?[^\W\x00-\x7f]|[^\W\x00-\x7f]\)?\\b"): (
        r"\b knows only the letters A to Z. Write (^|\PL) before the word and (\PL|$) after it"
    ),
}
_IN_SLASHES = re.compile(r"/.+/[gimsu]{0,4}", re.DOTALL)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    """RE2 takes time in step with the text, whatever the pattern."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        made = re2.compile(unicodedata.normalize("NFC", pattern), options)
    except re2.error as error:
        detail = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"RE2 cannot read this ({detail}). It has no lookaround or backreferences") from None
    for slip, advice in _SLIPS.items():
        if slip.search(_LITERAL_DOLLAR.sub("x", pattern)):
            raise ValueError(advice)
    return made


def refuse_slashes(pattern: str) -> None:
    if _IN_SLASHES.fullmatch(pattern):
        raise ValueError("Leave out the slashes around the regex, and start with (?i) for any case. A real one is [/]")
