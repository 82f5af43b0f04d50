"""The errors that users see. Each message is a sentence that names the cause and the next step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Literal

Blame = Literal["agent", "caller", "judge", "line", "test"]


class AgentTestError(Exception):
    """Something the user can put right. Every interface shows the message without a traceback."""


class DefinitionError(AgentTestError):
    """A definition, a setting or an argument is not valid."""


class NotFoundError(AgentTestError):
    """There is no such agent, test, run or call."""


class NotAllowedError(AgentTestError):
    """agenttest.toml does not permit this."""


class ModelError(AgentTestError):
    """A language model gave no usable answer."""


class StorageError(AgentTestError):
    """The database cannot be reached or written."""


class Fault(AgentTestError):
    """An attempt cannot go on. `blame` says whose trouble that is."""

    def __init__(self, blame: Blame, reason: str) -> None:
        super().__init__(reason)
        self.blame: Blame = blame


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps imports of the libraries that an optional extra brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        where = "In the checkout, with Python 3.14" if extra == "voice" else "In the checkout"
        raise AgentTestError(
            f"This needs the {extra} extra ({error.name} is missing). {where}, run: pip install '.[{extra}]'"
        ) from None


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to a wrong one, or else lists the known ones."""
    by_spelling = {spelling(each): each for each in known}
    if close := get_close_matches(spelling(name), by_spelling, n=1):
        return f"Did you mean '{by_spelling[close[0]]}'?"
    names = sorted(by_spelling.values())
    return f"Choose from: {', '.join(names[:24])}{', …' if len(names) > 24 else ''}." if names else "There are none."


def spelling(name: str) -> str:
    """A name without its capitals and separators."""
    return "".join(filter(str.isalnum, name[:200].casefold()))


def shorten(text: str, length: int = 200) -> str:
    """Text on one line, cut to fit inside a message."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"
