"""PDF, text and Markdown files."""

import io
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from agenttest_runtime.authoring.sources.document import MAX_FILE_BYTES, TEXT_SUFFIXES, Document, require_few
from agenttest_runtime.errors import DefinitionError, NotFoundError, shorten
from agenttest_runtime.folders import files_under

SUFFIXES = (".pdf", *TEXT_SUFFIXES)


def find_files(paths: list[Path], permitted: Callable[[Path], Path]) -> list[Path]:
    """The files that were named, and the documents in the folders. `permitted` vets where each one leads."""
    files: dict[Path, None] = {}
    for path in paths:
        if path.is_dir():
            found = [file for file in sorted(files_under(path)) if file.suffix.lower() in SUFFIXES and file.is_file()]
            if not found:
                raise NotFoundError(f"{path} holds no PDF, text or Markdown file. Name another folder.")
        elif not path.is_file():
            raise NotFoundError(f"There is no file {path}. Check the path.")
        elif path.suffix.lower() not in SUFFIXES:
            raise DefinitionError(f"{path.name} is not one of {', '.join(SUFFIXES)}. Export it as one of those.")
        else:
            found = [path]
        files |= dict.fromkeys(map(permitted, found))
        require_few(len(files), str(path))
    for file in files:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise DefinitionError(f"{file.name} is over {MAX_FILE_BYTES:,} bytes. Split it up.")
    return list(files)


def read_file(path: Path) -> Iterator[Document]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DefinitionError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from None
    return documents_in(path.name, content)


def documents_in(name: str, content: bytes) -> Iterator[Document]:
    """A text file as one document, and a PDF as one for each page."""
    if name.lower().endswith(".pdf"):
        yield from _pages(name, content)
        return
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise DefinitionError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    yield Document(name, text)


def _pages(name: str, content: bytes) -> Iterator[Document]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every flaw that it works around
    any_text = False
    try:
        for number, page in enumerate(pypdf.PdfReader(io.BytesIO(content)).pages, 1):
            if (text := page.extract_text()).strip():
                any_text = True
                yield Document(f"{name} p. {number}", text.encode(errors="replace").decode())
    except pypdf.errors.FileNotDecryptedError:
        raise DefinitionError(f"{name} is locked with a password. Save a copy without one.") from None
    except Exception as error:  # a damaged PDF raises errors of every kind
        raise DefinitionError(f"{name} cannot be read as a PDF ({shorten(str(error), 80)}). Export it again.") from None
    if not any_text:
        raise DefinitionError(f"{name} has no text in it, and may be a scan. Run it through OCR first.")
