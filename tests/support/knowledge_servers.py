"""Confluence Cloud, Jira Cloud and GitHub on loopback, with the paths, paging and errors of their API descriptions."""

import base64
import re
import time
from urllib.parse import urlencode

from starlette.responses import JSONResponse

EMAIL_AND_TOKEN = "kim@example.org:atl-token-123"
GITHUB_TOKEN = "ghp_token123"
PAGE = 2


class Vendor:
    """`refusals` are answered first, one a request. A page holds fewer rows than were asked for, as any may."""

    def __init__(self):
        self.requests, self.refusals = [], []

    def handle(self, body, request):
        self.requests.append(request)
        if self.refusals:
            return self.refusals.pop(0)
        return self.answer(request.url.path, dict(request.query_params), request.headers)


class Atlassian(Vendor):
    def __init__(self):
        super().__init__()
        self.pages = [
            {"id": str(n), "title": f"Rule {n}", "markup": f"<h2>Fees</h2><p>Visit {n} costs &pound;{n}0.</p>"}
            for n in range(1, 6)
        ]
        self.issues = [{"id": str(n), "key": f"DENT-{n}", "text": f"Story {n} must hold."} for n in range(1, 6)]

    def answer(self, path, query, headers):
        if headers.get("authorization") != f"Basic {base64.b64encode(EMAIL_AND_TOKEN.encode()).decode()}":
            return JSONResponse({"errorMessages": ["Client must be authenticated."]}, 401)
        if path == "/wiki/api/v2/spaces":
            return {"results": [{"id": "77", "key": "DENT"}] if query["keys"] == "DENT" else [], "_links": {}}
        if path == "/wiki/api/v2/spaces/77/pages":
            assert 1 <= int(query["limit"]) <= 250
            start = int(base64.b64decode(query["cursor"])) if "cursor" in query else 0
            onward = urlencode({**query, "cursor": base64.b64encode(str(start + PAGE).encode())})
            links = {"next": f"{path}?{onward}"} if start + PAGE < len(self.pages) else {}
            return {"results": [_page(each, query) for each in self.pages[start : start + PAGE]], "_links": links}
        for each in self.pages:
            if path == f"/wiki/api/v2/pages/{each['id']}":
                return _page(each, query)
        if path == "/rest/api/3/search/jql":
            if not re.match(r'project = "?DENT', query["jql"]):
                return JSONResponse({"errorMessages": ["Error in the JQL Query."], "errors": {}}, 400)
            start = int(query.get("nextPageToken", "t0")[1:])
            last = start + PAGE >= len(self.issues)
            found = [_issue(each, query) for each in self.issues[start : start + PAGE]]
            return {"issues": found, "isLast": last, **({} if last else {"nextPageToken": f"t{start + PAGE}"})}
        for each in self.issues:
            if path == f"/rest/api/3/issue/{each['key']}":
                return _issue(each, query)
        return JSONResponse({"errorMessages": ["It does not exist, or you may not see it."], "errors": {}}, 404)


def _page(page, query):
    body = {"storage": {"representation": "storage", "value": page["markup"]}}
    return {"id": page["id"], "title": page["title"], "body": body if query.get("body-format") == "storage" else {}}


def _issue(issue, query):
    paragraph = {"type": "paragraph", "content": [{"type": "text", "text": issue["text"]}]}
    description = {"type": "doc", "version": 1, "content": [{"type": "bulletList", "content": [paragraph]}]}
    fields = {"summary": "A story", "description": None if issue["id"] == "5" else description}
    wanted = {name: fields[name] for name in query.get("fields", "").split(",") if name in fields}
    return {"id": issue["id"], "key": issue["key"], **({"fields": wanted} if wanted else {})}


class GitHub(Vendor):
    """The private repository acme/bot, on an Enterprise Server. An object's sha is its path in hex."""

    def __init__(self):
        super().__init__()
        self.truncates = False
        self.files = {
            "README.md": b"Be polite.",
            "bot.py": b"pass",
            "docs/a b.md": b"Rule A.",
            "docs/x/b.txt": b"Rule B.",
        }
        self.issues = [{"number": n, "title": f"Bug {n}", "body": None} for n in range(1, 6)]
        self.issues[1]["pull_request"] = {}

    @staticmethod
    def limited(seconds):
        headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time() + seconds))}
        return JSONResponse({"message": "API rate limit exceeded"}, 403, headers)

    def answer(self, path, query, headers):
        missing = JSONResponse({"message": "Not Found"}, 404)
        if headers.get("authorization") != f"Bearer {GITHUB_TOKEN}" or not path.startswith("/api/v3/repos/acme/bot"):
            return missing
        assert headers["x-github-api-version"] == "2022-11-28"
        match path.removeprefix("/api/v3/repos/acme/bot").split("/", 3)[1:]:
            case []:
                return {"default_branch": "main"}
            case ["git", "trees", ref] if ref in ("main", "release/2") or ref.startswith("00"):
                return self._tree(bytes.fromhex(ref[2:]).decode() if ref.startswith("00") else "", "recursive" in query)
            case ["git", "blobs", sha]:
                return {
                    "encoding": "base64",
                    "content": base64.encodebytes(self.files[bytes.fromhex(sha).decode()]).decode(),
                }
            case ["issues"]:
                page = int(query.get("page", 1))
                onward = (
                    f"<http://{headers['host']}/api/v3/repositories/1/issues?{urlencode({**query, 'page': page + 1})}>"
                )
                links = (
                    {"link": f'{onward}; rel="next", {onward}; rel="last"'} if page * PAGE < len(self.issues) else {}
                )
                return JSONResponse(self.issues[(page - 1) * PAGE : page * PAGE], headers=links)
            case ["issues", number]:
                return self.issues[int(number) - 1]
        return missing

    def _tree(self, folder, recursive):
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
            "tree": list(entries.values())[: 1 if cut else None],
            "truncated": cut,
        }
