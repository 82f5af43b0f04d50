"""GitHub's REST API: the documents of a repository, and its issues."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import SplitResult, parse_qs, quote, unquote

from agenttest_runtime.authoring.sources.document import MAX_FILE_BYTES, Document, require_few
from agenttest_runtime.authoring.sources.files import SUFFIXES, documents_in
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.importers.api import Api

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

_LINK = re.compile(r"/([\w-]+)/([\w.-]+?)(?:\.git)?(?:/(tree|blob|issues)(?:/(.*?))?)?/?")


async def github(api: Api, link: SplitResult) -> AsyncIterator[Document]:
    """Requests go one at a time, as GitHub asks."""
    parts = _LINK.fullmatch(link.path)
    if not parts or (parts[3] == "issues" and parts[4] and not parts[4].isdecimal()):
        raise DefinitionError("A GitHub link must lead to a repository, a folder, a file or issues. Copy it again.")
    name, rest = f"{parts[1]}/{parts[2]}", unquote(parts[4] or "")
    if parts[3] == "issues" and parse_qs(link.query).keys() - {"labels", "state"}:
        raise DefinitionError("A GitHub search cannot be read. Narrow the issues with ?labels=a,b&state=open instead.")
    found = _issues(api, name, rest, link.query) if parts[3] == "issues" else _files(api, name, rest)
    async for document in found:
        yield document


async def _issues(api: Api, name: str, number: str, filters: str) -> AsyncIterator[Document]:
    def document(issue: dict[str, Any]) -> Document:
        return Document(f"{name}#{issue['number']}", f"{issue['title']}\n\n{issue.get('body') or ''}")

    if number:
        yield document((await api.get(f"/repos/{name}/issues/{number}")).json())
        return
    query = {key: values[0] for key, values in parse_qs(filters).items()}
    response = await api.get(f"/repos/{name}/issues", {**query, "per_page": 100})
    followed: set[object] = set()
    while True:
        for issue in response.json():
            if "pull_request" not in issue:
                yield document(issue)
        if not (more := re.search(r'<([^>]*)>;\s*rel="next"', response.headers.get("link", ""))):
            return
        response = await api.follow(more[1], followed)


async def _files(api: Api, name: str, place: str) -> AsyncIterator[Document]:
    entry, path = await _locate(api, name, place)
    listed = await _below(api, name, entry["sha"], path) if entry["type"] == "tree" else [(path, entry)]
    files = [(path, each) for path, each in listed if path.lower().endswith(SUFFIXES) and each["mode"] != "120000"]
    require_few(len(files), name)
    for path, each in files:
        if each.get("size", 0) > MAX_FILE_BYTES:
            raise DefinitionError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Link to a folder that leaves it out.")
        blob = (await api.get(f"/repos/{name}/git/blobs/{quote(each['sha'], safe='')}")).json(masked=False)
        for document in await asyncio.to_thread(
            list, documents_in(f"{name}/{path}", base64.b64decode(blob["content"]))
        ):
            yield document


async def _tree(api: Api, name: str, ref: str, *, recursive: bool = False) -> Any:
    query = {"recursive": 1} if recursive else {}
    return (await api.get(f"/repos/{name}/git/trees/{quote(ref, safe='')}", query)).json()


async def _locate(api: Api, name: str, place: str) -> tuple[dict[str, Any], str]:
    """The entry that `<branch>/<path>` names, and its path. A branch's name may itself hold slashes."""
    steps = (place or (await api.get(f"/repos/{name}")).json()["default_branch"]).split("/")
    for length in range(1, len(steps) + 1):
        try:
            tree = await _tree(api, name, "/".join(steps[:length]))
            break
        except NotFoundError:
            if length == len(steps):
                raise
    entry, inside = {"type": "tree", "sha": tree["sha"]}, steps[length:]
    for depth, step in enumerate(inside):
        tree = await _tree(api, name, entry["sha"]) if depth else tree
        if not (entry := next((each for each in tree["tree"] if each["path"] == step), {})):
            raise NotFoundError(f"{name} has no {'/'.join(inside)}. Check the link.")
    return entry, "/".join(inside)


async def _below(api: Api, name: str, sha: str, folder: str) -> list[tuple[str, dict[str, Any]]]:
    """Every file under a tree. One that is too large to list at once is listed a folder at a time."""
    tree = await _tree(api, name, sha, recursive=True)
    entries = (await _tree(api, name, sha) if tree["truncated"] else tree)["tree"]
    files = []
    for entry in entries:
        path = f"{folder}/{entry['path']}".lstrip("/")
        if entry["type"] == "blob":
            files.append((path, entry))
        elif entry["type"] == "tree" and tree["truncated"]:
            files += await _below(api, name, entry["sha"], path)
    return files
