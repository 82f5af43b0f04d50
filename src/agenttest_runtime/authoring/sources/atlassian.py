"""Confluence Cloud (REST API v2) and Jira Cloud (REST API v3)."""

import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from agenttest_runtime.authoring.sources.document import Document, text_of_html
from agenttest_runtime.errors import DefinitionError, NotFoundError
from agenttest_runtime.importers.api import Api

_FIELDS = "summary,description"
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
    query: dict[str, Any] = {"body-format": "storage", "status": "current", "limit": 250}
    while True:
        listing = (await api.get(f"/wiki/api/v2/spaces/{int(spaces[0]['id'])}/pages", query)).json()
        for each in listing["results"]:
            yield _page(each)
        # Only the cursor is taken from the link, so a reply cannot send us anywhere else.
        cursor = parse_qs(urlsplit(listing.get("_links", {}).get("next") or "").query).get("cursor")
        if not cursor or cursor[0] == query.get("cursor"):
            return
        query["cursor"] = cursor[0]


def _page(page: dict[str, Any]) -> Document:
    markup = page["body"].get("storage", {}).get("value", "")
    return Document(f"Confluence page {page['id']} ({page['title']})", text_of_html(markup))


async def jira(api: Api, link: SplitResult) -> AsyncIterator[Document]:
    """One issue, or the issues of a search, a saved filter or a project."""
    asked = {name: values[0] for name, values in parse_qs(link.query).items()}
    if key := re.search(r"(?:/browse/|/issues/|selectedIssue=)([A-Za-z]\w*-\d+)", f"{link.path}?{link.query}"):
        yield _issue((await api.get(f"/rest/api/3/issue/{key[1]}", {"fields": _FIELDS})).json())
        return
    if asked.get("jql"):
        jql = asked["jql"]
    elif asked.get("filter", "").isdecimal():
        jql = f"filter = {asked['filter']}"
    elif project := re.search(r"/(?:browse|projects)/(\w+)", link.path):
        jql = f'project = "{project[1]}" ORDER BY key'
    else:
        raise DefinitionError("A Jira link must lead to an issue, a project or a search. Copy it from the browser.")
    query: dict[str, Any] = {"jql": jql, "fields": _FIELDS, "maxResults": 100}
    while True:
        found = (await api.get("/rest/api/3/search/jql", query)).json()
        for each in found["issues"]:
            yield _issue(each)
        if found.get("isLast") or found.get("nextPageToken") in (None, query.get("nextPageToken")):
            return
        query["nextPageToken"] = found["nextPageToken"]


def _issue(issue: dict[str, Any]) -> Document:
    fields = issue["fields"]
    return Document(f"Jira {issue['key']}", f"{fields['summary']}\n\n{_text_of(fields.get('description') or {})}")


def _text_of(node: dict[str, Any]) -> str:
    """The words of a node of the Atlassian Document Format."""
    own = node.get("text") or node.get("attrs", {}).get("text") or ""
    return f"{own}{''.join(map(_text_of, node.get('content', ())))}{_BLOCKS.get(node.get('type', ''), '')}"
