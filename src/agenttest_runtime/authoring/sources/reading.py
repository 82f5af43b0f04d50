"""The files and links that a request named: checked at once, and read when the work starts."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agenttest_runtime.authoring.sources.document import Document, within_limit
from agenttest_runtime.authoring.sources.files import find_files, read_file
from agenttest_runtime.authoring.sources.links import Link, read_link
from agenttest_runtime.errors import DefinitionError
from agenttest_runtime.runtime import Runtime


@dataclass(frozen=True)
class Sources:
    files: list[Path]
    links: list[Link]

    @classmethod
    def of(cls, paths: list[Path], urls: list[str], permitted: Callable[[Path], Path]) -> Sources:
        return cls(find_files(paths, permitted), [Link.parse(url) for url in dict.fromkeys(urls)])

    async def read(self, runtime: Runtime) -> list[Document]:
        documents = await asyncio.to_thread(within_limit, (each for file in self.files for each in read_file(file)))
        if self.files and not any(each.text.strip() for each in documents):
            raise DefinitionError(f"{self.files[0].name} is empty. Name a file that holds the requirements.")
        for link in self.links:
            documents = within_limit([*documents, *await read_link(runtime, link)])
        return documents
