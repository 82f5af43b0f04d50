import json
import time

import pytest
from starlette.responses import JSONResponse, RedirectResponse

from agenttest_runtime.authoring.sources.document import text_of_html
from agenttest_runtime.authoring.sources.links import Link, read_link
from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.importers import api, refusals
from agenttest_sdk import AgentTest, AsyncAgentTest
from tests.support.authoring import author, clinic, pdf
from tests.support.knowledge_servers import EMAIL_AND_TOKEN, GITHUB_TOKEN, Atlassian, GitHub

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def keys(folder, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_ATLASSIAN_TOKEN", EMAIL_AND_TOKEN)
    monkeypatch.setenv("AGENTTEST_SECRET_GITHUB_TOKEN", GITHUB_TOKEN)
    monkeypatch.setattr(api, "FIRST_WAIT", 0.001)
    folder.configure(secrets={"ATLASSIAN_TOKEN": ["127.0.0.1"], "GITHUB_TOKEN": ["127.0.0.1"]})


@pytest.fixture
def site(serve):
    site = Atlassian()
    site.url = serve(site.handle)
    return site


@pytest.fixture
def hub(serve):
    hub = GitHub()
    hub.url = f"github:{serve(hub.handle)}/acme/bot"
    return hub


@pytest.fixture
def read(folder):
    async def reading(url):
        async with AsyncAgentTest(folder) as client:
            return {each.source: each.text for each in await read_link(client.runtime, Link.parse(url))}

    return reading


async def test_a_confluence_space_is_paged_through_for_its_current_pages(site, read):
    site.faults = [None, None, site.error(503, "Busy", retry_after=0)]
    pages = await read(f"{site.url}/wiki/spaces/DENT/overview")
    assert len(pages) == 5
    assert pages["Confluence page 5 (Rule 5)"] == "Fees\n\nVisit 5 costs £50."
    assert list(await read(f"{site.url}/wiki/spaces/DENT/pages/2/Rule+2")) == ["Confluence page 2 (Rule 2)"]


def test_confluence_markup_keeps_words_and_cells_and_drops_macro_settings():
    macro = '<ac:parameter ac:name="x">red</ac:parameter><ac:plain-text-body><![CDATA[a < b]]></ac:plain-text-body>'
    assert text_of_html(f"<tr><td>Fee</td><td><b>4</b>0</td></tr><p>{macro}</p>") == "| Fee | 40\n\na < b"


@pytest.mark.parametrize(
    ("place", "count"),
    [
        ("/browse/DENT", 5),
        ("/jira/software/projects/DENT/boards/1", 5),
        ("/issues/?jql=project%20%3D%20DENT", 5),
        ("/issues/?filter=10", 5),
        ("/jira/software/c/projects/DENT/issues/?jql=ORDER%20BY%20created%20DESC", 5),
        ("/browse/DENT-1", 1),
        ("/jira/software/projects/DENT/boards/1?selectedIssue=DENT-1", 1),
    ],
)
async def test_jira(site, read, place, count):
    issues = await read(site.url + place)
    assert (len(issues), issues["Jira DENT-1"]) == (count, "A story\n\nStory 1 must hold.\n")


@pytest.mark.parametrize("truncates", [False, True])
async def test_github_files(hub, read, truncates):
    hub.truncates = truncates
    docs = {"acme/bot/docs/a b.md": "Rule A.", "acme/bot/docs/x/b.txt": "Rule B."}
    assert await read(hub.url) == {"acme/bot/README.md": "Be polite.", **docs}
    assert await read(f"{hub.url}/tree/release/2/docs") == docs
    assert await read(f"{hub.url}/blob/main/docs/a%20b.md") == {"acme/bot/docs/a b.md": "Rule A."}
    hub.files["fees.pdf"] = pdf("Forty dollars.")
    assert await read(f"{hub.url}/blob/main/fees.pdf") == {"acme/bot/fees.pdf p. 1": "Forty dollars."}


async def test_github_issues_are_paged_through_without_pull_requests(hub, read):
    assert list(await read(f"{hub.url}/issues?labels=spec")) == [f"acme/bot#{n}" for n in (5, 4, 3, 1)]
    assert {query["labels"] for _, query in hub.requests} == {"spec"}
    assert hub.requests[-1][0] == "/api/v3/repositories/1/issues"
    assert list(await read(f"{hub.url}/issues?state=closed")) == ["acme/bot#6"]
    assert list(await read(f"{hub.url}/issues/3")) == ["acme/bot#3"]


async def test_a_renamed_repository_is_followed(hub, read):
    old = hub.url.replace("acme/bot", "acme/old")
    assert await read(f"{old}/blob/main/README.md") == {"acme/old/README.md": "Be polite."}
    assert len(await read(f"{old}/issues")) == 4


async def test_a_next_link_gives_only_its_path_and_is_no_template(hub, read, serve):
    other = GitHub()
    link = f"{serve(other.handle)}/api/v3/repositories/1/issues?page=3&labels=" + "{{secret.GITHUB_TOKEN}}"
    hub.faults = [JSONResponse([], headers={"link": f'<{link}>; rel="next"'})]
    assert list(await read(f"{hub.url}/issues")) == ["acme/bot#1"]
    assert (hub.requests[-1][1]["labels"], other.requests) == ("{{secret.GITHUB_TOKEN}}", [])


async def test_a_listing_that_goes_in_circles_is_not_taken_for_whole(site, hub, read):
    hub.faults = [JSONResponse([], headers={"link": '</api/v3/repositories/1/issues>; rel="next"'})] * 2
    site.faults = [JSONResponse({"issues": [], "isLast": False})]
    for url in (f"{hub.url}/issues", f"{site.url}/browse/DENT"):
        with pytest.raises(AgentTestError, match="no new cursor"):
            await read(url)


async def test_a_jira_field_that_fails_to_load_is_not_taken_for_empty(site, read):
    site.broken = {"description"}
    with pytest.raises(AgentTestError, match="failed to load"):
        await read(f"{site.url}/browse/DENT")


@pytest.mark.parametrize("says_retry_after", [True, False])
async def test_atlassians_rate_limit_is_waited_out_in_one_go(site, read, says_retry_after):
    site.says_retry_after = says_retry_after
    await read(f"{site.url}/browse/DENT-1")
    site.limit_for(0.8)
    assert (len(await read(f"{site.url}/browse/DENT")), site.turned_away) == (5, 1)


async def test_githubs_rate_limit_is_waited_out_in_one_go(hub, read):
    await read(f"{hub.url}/issues/1")
    hub.limit_for(0.8)
    assert (len(await read(hub.url)), hub.turned_away) == (3, 1)


@pytest.mark.parametrize("status", [403, 429])
async def test_githubs_secondary_limit_has_its_own_doubling_wait(hub, read, monkeypatch, status):
    monkeypatch.setattr(refusals, "SECONDARY_WAIT", 0.2)
    hub.faults, started = [hub.secondary_limit(status)] * 2, time.monotonic()
    assert list(await read(f"{hub.url}/issues/1")) == ["acme/bot#1"]
    assert time.monotonic() - started >= 0.6


async def test_a_rate_limit_without_a_key_says_how_to_send_one(hub, read, folder):
    folder.configure(secrets={"GITHUB_TOKEN": []})
    hub.limit_for(1800)
    with pytest.raises(AgentTestError, match=r"Try again in 1[78]\d\d s. No key was sent"):
        await read(hub.url)


def test_github_com_has_its_api_on_another_host():
    assert Link.parse("https://github.com/acme/bot").api_url == "https://api.github.com"


async def test_errors_name_the_cause(site, hub, read, folder, monkeypatch):
    hub.faults = [hub.error(403, "Resource not accessible"), JSONResponse({"unexpected": True})]
    for url, message in [
        (hub.url, r'\("Resource not accessible"\). Check that the key'),
        (hub.url, "is not GitHub's: it has no 'default_branch'"),
        (f"{hub.url}/tree/main/nowhere", "has no nowhere"),
        (f"{hub.url}/tree/gone/docs", "404"),
        (f"{hub.url}/blob/main/bot.py", "no text"),
        (f"{hub.url}/issues/7", "was deleted.*Check the id"),
        (f"{hub.url}/issues?state=done", "state is not valid"),
        (f"{hub.url}/pulls", "must lead to"),
        (f"{site.url}/wiki/spaces/NOPE", "no space NOPE"),
        (f"{site.url}/wiki/x/AbCd", "full address"),
        (f"{site.url}/browse/DENT-99", "404"),
        (f"{site.url}/issues/?jql=oops", "Error in the JQL"),
        (f"{site.url}/issues/?jql=order+by+created", "with a restriction"),
    ]:
        with pytest.raises(AgentTestError, match=message):
            await read(url)
    hub.files.clear()
    with pytest.raises(AgentTestError, match="Repository is empty"):
        await read(hub.url)
    for key, message in [("kim@example.org:expired", "key is current"), ("atl-token-123", "to email:token")]:
        monkeypatch.setenv("AGENTTEST_SECRET_ATLASSIAN_TOKEN", key)
        with pytest.raises(AgentTestError, match=message):
            await read(f"{site.url}/browse/DENT")


async def test_a_key_goes_only_to_its_listed_host(site, read, folder):
    elsewhere = site.url.replace("127.0.0.1", "localhost")
    with pytest.raises(AgentTestError, match='add ATLASSIAN_TOKEN = \\["localhost"\\]'):
        await read(f"{elsewhere}/browse/DENT")
    assert "authorization" not in site.request.headers
    site.faults = [RedirectResponse(f"{elsewhere}/rest/api/3/issue/DENT-1")]
    with pytest.raises(AgentTestError, match="may not go to localhost"):
        await read(f"{site.url}/browse/DENT-1")
    folder.configure(allow={"hosts": []})
    with pytest.raises(AgentTestError, match="hosts"):
        await read(f"{site.url}/browse/DENT-1")
    assert len(site.requests) == 2


def test_tests_cite_the_links_and_no_key_reaches_the_model(folder, models, site, hub):
    clinic(folder)
    site.pages[0]["markup"] = "<p>Sign in with atl-token-123 before you book.</p>"
    models.script("author", author())
    urls = [f"{site.url}/wiki/spaces/DENT/pages/1", f"{site.url}/browse/DENT-1", f"{hub.url}/blob/main/README.md"]
    with AgentTest(folder) as sdk:
        assert sdk.generate_tests("clinic", 5, urls=urls).status == "passed"
    files = "".join(file.read_text() for file in folder.root.glob("agents/clinic/tests/*"))
    for source in ("Confluence page 1 (Rule 1)", "Jira DENT-1", "acme/bot/README.md"):
        assert source in files
    assert "atl-token-123" not in files + json.dumps(models.requests)
