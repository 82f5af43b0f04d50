"""A document's text, and the limits on how much of it is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from html.parser import HTMLParser

from agenttest_runtime.errors import DefinitionError

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
MAX_FILE_BYTES = 50_000_000
MAX_CHARACTERS = 10_000_000
MAX_DOCUMENTS = 1000


@dataclass(frozen=True)
class Document:
    source: str
    """How a test cites it."""
    text: str


def require_few(count: int, where: str) -> None:
    if count > MAX_DOCUMENTS:
        raise DefinitionError(f"{where} holds over {MAX_DOCUMENTS:,} documents. Name a part of it.")


def within_limit(documents: Iterable[Document]) -> list[Document]:
    kept, size = [], 0
    for document in documents:
        if (size := size + len(document.text)) > MAX_CHARACTERS:
            raise DefinitionError(f"The documents hold over {MAX_CHARACTERS:,} characters. Pass fewer at a time.")
        kept.append(document)
    return kept


class _Text(HTMLParser):
    _BREAKS = {"p": "\n\n", "li": "\n", "tr": "\n", "br": "\n", "div": "\n", "td": " | ", "th": " | "}
    _UNSEEN = ("script", "style", "ac:parameter")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in self._UNSEEN
        self.parts.append("\n\n" if tag[0] == "h" and tag[1:].isdecimal() else self._BREAKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._hidden -= bool(self._hidden) and tag in self._UNSEEN

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)

    def unknown_decl(self, data: str) -> None:
        self.handle_data(data.removeprefix("CDATA["))


def text_of_html(markup: str) -> str:
    parser = _Text()
    parser.feed(markup)
    parser.close()
    return "".join(parser.parts).strip()
