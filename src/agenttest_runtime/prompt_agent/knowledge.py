"""Searching an agent's knowledge files, ranked by SQLite's BM25."""

import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache

PASSAGE_LENGTH = 1200
RESULTS = 4


def search(files: dict[str, str], query: str) -> list[dict[str, str]]:
    words = re.findall(r"\w+", query)[:64]
    if not words:
        return []
    any_word = " OR ".join(f'"{word}"' for word in words)
    best = "SELECT source, text FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?"
    found = _index(tuple(files.items())).execute(best, (any_word, RESULTS))
    return [{"source": source, "text": text} for source, text in found]


@lru_cache(maxsize=8)
def _index(files: tuple[tuple[str, str], ...]) -> sqlite3.Connection:
    index = sqlite3.connect(":memory:", check_same_thread=False)
    index.execute("CREATE VIRTUAL TABLE passages USING fts5(source UNINDEXED, text, tokenize='porter unicode61')")
    index.executemany("INSERT INTO passages VALUES (?, ?)", ((n, p) for n, text in files for p in _passages(text)))
    return index


def _passages(text: str) -> Iterator[str]:
    """Whole lines where they fit. A heading starts a new passage."""
    passage = ""
    for line in re.findall(rf".{{1,{PASSAGE_LENGTH}}}\n*", text):
        if passage and (line.startswith("#") or len(passage) + len(line) > PASSAGE_LENGTH):
            yield passage.strip()
            passage = ""
        passage += line
    if passage.strip():
        yield passage.strip()
