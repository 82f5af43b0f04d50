"""Confluence Cloud, Jira Cloud and GitHub on loopback, as the descriptions that docs/authoring.md lists have them."""

import base64
import math
import re
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

from starlette.responses import JSONResponse, RedirectResponse

from tests.support.vendor_server import Refusal, VendorServer, answers, cursor_at, one_of, position_of, text, whole

EMAIL_AND_TOKEN = "kim@example.org:atl-token-123"
GITHUB_TOKEN = "ghp_token123"
PAGE = 2
"""A page holds fewer rows than were asked for, as any may."""

_FORMAT = {"body-format": one_of("storage", "atlas_doc_format")}
_JIRA_FIELDS = {"fields": text, "failFast": one_of("true", "false")}


class Atlassian(VendorServer):
    """One site. Jira lets anyone in, and shows them nothing. `broken` are the issue fields that fail to load."""

    def __init__(self):
        super().__init__()
        self.pages = [
            {"id": str(n), "title": f"Rule {n}", "markup": f"<h2>Fees</h2><p>Visit {n} costs &pound;{n}0.</p>"}
            for n in range(1, 6)
        ]
        self.pages.append({"id": "6", "title": "Old rule", "markup": "<p>Free.</p>", "status": "archived"})
        self.issues = [{"id": str(n), "key": f"DENT-{n}", "text": f"Story {n} must hold."} for n in range(1, 6)]
        self.broken, self.says_retry_after = set(), True

    def error_body(self, status, message):
        if self._in_confluence():
            return {"errors": [{"status": status, "title": message}]}
        return {"errorMessages": [message], "errors": {}}

    def rate_limited(self, until):
        reset = datetime.fromtimestamp(math.ceil(until), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        after = {"retry_after": math.ceil(until - time.time())} if self.says_retry_after else {}
        return self.error(429, "Rate limit exceeded.", x_ratelimit_remaining=0, x_ratelimit_reset=reset, **after)

    def admit(self, headers):
        right = f"Basic {base64.b64encode(EMAIL_AND_TOKEN.encode()).decode()}"
        if headers.get("authorization", "" if self._in_confluence() else right) != right:
            raise Refusal(401, "The credentials are wrong or missing.")

    def _in_confluence(self):
        return bool(self.request) and self.request.url.path.startswith("/wiki/")

    @answers("GET /wiki/api/v2/spaces", keys=text, cursor=text, limit=whole(1, 250))
    def spaces(self, asked):
        found = "DENT" in asked.get("keys", "DENT").split(",")
        return {"results": [{"id": "77", "key": "DENT"}] if found else [], "_links": {}}

    @answers(
        "GET /wiki/api/v2/spaces/77/pages",
        _FORMAT,
        status=lambda given: {*given.split(",")} <= {"current", "archived", "deleted", "trashed"},
        cursor=text,
        limit=whole(1, 250),
    )
    def pages_in_space(self, asked):
        statuses = asked.get("status", "current,archived").split(",")
        pages = [_page(each, asked) for each in self.pages if each.get("status", "current") in statuses]
        start = position_of(asked.get("cursor"))
        end = start + min(PAGE, int(asked.get("limit", 25)))
        if end >= len(pages):
            return {"results": pages[start:], "_links": {}}
        onward = f"{self.request.url.path}?{urlencode(asked | {'cursor': cursor_at(end)})}"
        listing = {"results": pages[start:end], "_links": {"next": onward}}
        return JSONResponse(listing, headers={"link": f'<{onward}>; rel="next"'})

    @answers("GET /wiki/api/v2/pages/{id}", _FORMAT)
    def page(self, asked, page_id):
        return _page(_one(self.pages, "id", page_id), asked)

    @answers("GET /rest/api/3/search/jql", _JIRA_FIELDS, jql=text, nextPageToken=text, maxResults=whole(1, 5000))
    def search(self, asked):
        restriction = re.sub(r"(?i)\s*\border by .*", "", asked.get("jql", ""))
        if not restriction:
            raise Refusal(400, "The query is unbounded.")
        if not re.fullmatch(r'project = "?DENT"?|filter = 10', restriction):
            raise Refusal(400, "Error in the JQL Query.")
        issues, start = self._visible_issues(), position_of(asked.get("nextPageToken"))
        end = start + min(PAGE, int(asked.get("maxResults", 50)))
        more = {"nextPageToken": cursor_at(end)} if end < len(issues) else {}
        return {"issues": [self._issue(each, asked, "id") for each in issues[start:end]], "isLast": not more, **more}

    @answers("GET /rest/api/3/issue/{key}", _JIRA_FIELDS)
    def issue(self, asked, key):
        return self._issue(_one(self._visible_issues(), "key", key.upper()), asked, "summary,description")

    def _visible_issues(self):
        return self.issues if "authorization" in self.request.headers else []

    def _issue(self, issue, asked, default_fields):
        names = set(asked.get("fields", default_fields).split(","))
        if names & self.broken and asked.get("failFast") == "true":
            raise Refusal(500, "A field failed to load.")
        paragraph = {"type": "paragraph", "content": [{"type": "text", "text": issue["text"]}]}
        description = {"type": "doc", "version": 1, "content": [{"type": "bulletList", "content": [paragraph]}]}
        fields = {"summary": "A story", "description": None if issue["id"] == "5" else description}
        wanted = {name: value for name, value in fields.items() if name in names - self.broken}
        return {"id": issue["id"], **({"key": issue["key"], "fields": wanted} if wanted else {})}


def _one(rows, key, wanted):
    for row in rows:
        if row[key] == wanted:
            return row
    raise Refusal(404, "It does not exist, or you may not see it.")


def _page(page, asked):
    body = {"storage": {"representation": "storage", "value": page["markup"]}}
    return {"id": page["id"], "title": page["title"], "body": body if asked.get("body-format") == "storage" else {}}


_REPOSITORY = "/api/v3/(?:repos/acme/bot|repositories/1)"


class GitHub(VendorServer):
    """The private repository acme/bot, once acme/old, on an Enterprise Server. An object's sha is its path in hex."""

    invalid = 422

    def __init__(self):
        super().__init__()
        self.truncates = False
        self.files = {
            "README.md": b"Be polite.",
            "bot.py": b"pass",
            "docs/a b.md": b"Rule A.",
            "docs/x/b.txt": b"Rule B.",
        }
        self.issues = [{"number": n, "title": f"Bug {n}", "body": None, "state": "open"} for n in range(1, 7)]
        self.issues[1]["pull_request"], self.issues[5]["state"] = {}, "closed"
        self.deleted_issues = {7}

    def error_body(self, status, message):
        return {"message": message, "documentation_url": "https://docs.example/rest", "status": str(status)}

    def rate_limited(self, until):
        return self.error(403, "API rate limit exceeded.", x_ratelimit_remaining=0, x_ratelimit_reset=math.ceil(until))

    def secondary_limit(self, status):
        """The hourly allowance is not used up, and its headers come all the same."""
        hourly = {"x_ratelimit_remaining": 4000, "x_ratelimit_reset": int(time.time()) + 3000}
        return self.error(status, "You have exceeded a secondary rate limit.", **hourly)

    def admit(self, headers):
        if not headers.get("user-agent"):
            raise Refusal(403, "A request needs a User-Agent header.")
        if headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
            raise Refusal(400, "That version is not supported.")
        if headers.get("authorization", f"Bearer {GITHUB_TOKEN}") != f"Bearer {GITHUB_TOKEN}":
            raise Refusal(401, "Bad credentials")

    def answer(self, verb, path, asked):
        if "authorization" not in self.request.headers:
            raise Refusal(404, "Not Found")
        if "/repos/acme/old" in path:
            return RedirectResponse(str(self.request.url).replace("/repos/acme/old", "/repositories/1"), 301)
        return super().answer(verb, self.request.scope["raw_path"].decode(), asked)

    @answers(f"GET {_REPOSITORY}")
    def repository(self, asked):
        return {"default_branch": "main"}

    @answers(f"GET {_REPOSITORY}/git/trees/{{ref}}", recursive=text)
    def tree(self, asked, ref):
        if not self.files:
            raise Refusal(409, "Git Repository is empty.")
        if ref not in ("main", "release%2F2") and not ref.startswith("00"):
            raise Refusal(404, "Not Found")
        folder, recursive = bytes.fromhex(ref[2:]).decode() if ref.startswith("00") else "", "recursive" in asked
        entries = {}
        for path, content in self.files.items():
            if path.startswith(folder):
                name, slash, _ = (path[len(folder) :], "", "") if recursive else path[len(folder) :].partition("/")
                blob = {"type": "blob", "mode": "100644", "sha": path.encode().hex(), "size": len(content)}
                tree = {"type": "tree", "mode": "040000", "sha": "00" + f"{folder}{name}/".encode().hex()}
                entries[name] = {"path": name, **(tree if slash else blob)}
        cut = self.truncates and recursive and len(entries) > 1
        return {
            "sha": "00" + folder.encode().hex(),
            "tree": [*entries.values()][: 1 if cut else None],
            "truncated": cut,
        }

    @answers(f"GET {_REPOSITORY}/git/blobs/{{sha}}")
    def blob(self, asked, sha):
        return {"encoding": "base64", "content": base64.encodebytes(self.files[bytes.fromhex(sha).decode()]).decode()}

    @answers(
        f"GET {_REPOSITORY}/issues",
        state=one_of("open", "closed", "all"),
        labels=text,
        per_page=whole(1, 100),
        page=whole(1),
    )
    def list_issues(self, asked):
        issues = [each for each in reversed(self.issues) if asked.get("state", "open") in (each["state"], "all")]
        page, size = int(asked.get("page", 1)), min(PAGE, int(asked.get("per_page", 30)))
        last = math.ceil(len(issues) / size)
        pages = ({"prev": page - 1} if page > 1 else {}) | ({"next": page + 1, "last": last} if page < last else {})
        listing = f"{self.request.base_url}api/v3/repositories/1/issues"
        links = ", ".join(f'<{listing}?{urlencode(asked | {"page": n})}>; rel="{rel}"' for rel, n in pages.items())
        return JSONResponse(issues[(page - 1) * size : page * size], headers={"link": links} if links else {})

    @answers(rf"GET {_REPOSITORY}/issues/(\d+)")
    def issue(self, asked, number):
        if int(number) in self.deleted_issues:
            raise Refusal(410, "This issue was deleted.")
        return _one(self.issues, "number", int(number))
