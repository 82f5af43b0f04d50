"""Requirements as passages: pieces of a document, small enough to hand out and to cite."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agenttest_runtime.authoring.sources.document import Document
from agenttest_runtime.definitions.bundle import Bundle
from agenttest_runtime.grading.evidence import folded

PASSAGE_CHARACTERS = 1500
SHORTEST_CITATION = 12


@dataclass(frozen=True)
class Passage:
    source: str
    text: str

    @cached_property
    def _words(self) -> str:
        return _bare(self.text)

    def states(self, quote: str) -> bool:
        """Whether the quote is in it, whatever the case, the line breaks and the markup."""
        words = _bare(quote)
        return words == self._words or (len(words.encode()) >= SHORTEST_CITATION and words in self._words)


def _bare(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", folded(text)))


def setup_documents(bundle: Bundle) -> list[Document]:
    """What an agent's own definition asks of it."""
    agent = bundle.agent
    tools = "\n\n".join(f"{tool.name}: {tool.description}" for tool in agent.tools if tool.description)
    texts = {"description": agent.description, "prompt": agent.prompt, "steps": "\n".join(agent.steps), "tools": tools}
    return [Document(name, text) for name, text in {**texts, **bundle.skills, **bundle.knowledge}.items() if text]


def passages_of(documents: Iterable[Document]) -> list[Passage]:
    return [Passage(each.source, text) for each in documents for text in _pieces(each.text) if _bare(text[:200])]


def _pieces(text: str) -> Iterator[str]:
    """Whole paragraphs where they fit, and otherwise whole sentences."""
    piece = ""
    for paragraph in re.split(r"\n\s*\n", text):
        long = len(paragraph) > PASSAGE_CHARACTERS
        for sentence in re.split(r"(?<=[.!?。])\s+", paragraph) if long else [paragraph]:
            for part in (
                textwrap.wrap(sentence, PASSAGE_CHARACTERS) if len(sentence) > PASSAGE_CHARACTERS else [sentence]
            ):
                if piece and len(piece) + len(part) > PASSAGE_CHARACTERS:
                    yield piece.strip()
                    piece = ""
                piece += part + "\n"
    yield piece.strip()
