"""Confluence Cloud (REST API v2) and Jira Cloud (REST API v3)."""

import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote

from agenttest_runtime.authoring.sources.document import Document, text_of_html
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.importers.api import Api, onward

# Without failFast, Jira leaves out a field that it fails to load, and still answers 200.
_FIELDS = {"fields": "summary,description", "failFast": True}
_BLOCKS = {"paragraph": "\n", "heading": "\n", "codeBlock": "\n", "hardBreak": "\n", "taskItem": "\n"}


async def confluence(api: Api, link: SplitResult) -> AsyncIterator[Document]:
    """One page, or every current page of a space."""
    page = re.search(r"/pages/(?:edit-v2/)?(\d+)", link.path) or re.search(r"\bpageId=(\d+)", link.query)
    if page:
        yield _page((await api.get(f"/wiki/api/v2/pages/{page[1]}", {"body-format": "storage"})).json())
        return
    if not (space := re.match(r"/wiki/spaces/([^/]+)(?:/(?:overview|pages)?/?)?$", link.path)):
        raise DefinitionError("A Confluence link must be a page's or a space's full address. Copy it from the browser.")
    spaces = (await api.get("/wiki/api/v2/spaces", {"keys": unquote(space[1])})).json()["results"]
    if not spaces:
        raise NotFoundError(f"Confluence has no space {space[1]} that this key may see. Check the link and the key.")
    query = {"body-format": "storage", "status": "current", "limit": 250}
    listing = (await api.get(f"/wiki/api/v2/spaces/{int(spaces[0]['id'])}/pages", query)).json()
    followed: set[object] = set()
    while True:
        for each in listing["results"]:
            yield _page(each)
        if not (more := listing.get("_links", {}).get("next")):
            return
        listing = (await api.follow(more, followed)).json()


def _page(page: dict[str, Any]) -> Document:
    markup = page["body"].get("storage", {}).get("value", "")
    return Document(f"Confluence page {page['id']} ({page['title']})", text_of_html(markup))


async def jira(api: Api, link: SplitResult) -> AsyncIterator[Document]:
    """One issue, or the issues of a search, a saved filter or a project."""
    asked = {name: values[0] for name, values in parse_qs(link.query).items()}
    if key := re.search(r"(?:/browse/|/issues/|selectedIssue=)([A-Za-z]\w*-\d+)", f"{link.path}?{link.query}"):
        yield _issue((await api.get(f"/rest/api/3/issue/{key[1]}", _FIELDS)).json())
        return
    query: dict[str, Any] = {"jql": _jql(link.path, asked), "maxResults": 100, **_FIELDS}
    tokens: set[object] = set()
    while True:
        found = (await api.get("/rest/api/3/search/jql", query)).json()
        for each in found["issues"]:
            yield _issue(each)
        if found.get("isLast", not found.get("nextPageToken")):
            return
        query["nextPageToken"] = onward(found.get("nextPageToken"), tokens, api.vendor)


def _jql(path: str, asked: dict[str, str]) -> str:
    """Jira refuses a search that has an order and no restriction."""
    jql = asked.get("jql", "").strip()
    if jql and not re.match(r"order\s+by\b", jql, re.IGNORECASE):
        return jql
    if asked.get("filter", "").isdecimal():
        return f"filter = {asked['filter']} {jql}".strip()
    if project := re.search(r"/(?:browse|projects)/(\w+)", path):
        return f'project = "{project[1]}" {jql or "ORDER BY key"}'
    raise DefinitionError(
        "A Jira link must lead to an issue, a project or a search with a restriction. Copy it from the browser."
    )


def _issue(issue: dict[str, Any]) -> Document:
    fields = issue["fields"]
    return Document(f"Jira {issue['key']}", f"{fields['summary']}\n\n{_text_of(fields.get('description') or {})}")


def _text_of(node: dict[str, Any]) -> str:
    """The words of a node of the Atlassian Document Format."""
    own = node.get("text") or node.get("attrs", {}).get("text") or ""
    return f"{own}{''.join(map(_text_of, node.get('content', ())))}{_BLOCKS.get(node.get('type', ''), '')}"
