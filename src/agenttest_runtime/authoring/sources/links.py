"""Reading what a link to Confluence, Jira or GitHub leads to. Links inside a document are never followed."""

import base64
import re
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from agenttest_runtime.authoring.sources.atlassian import confluence, jira
from agenttest_runtime.authoring.sources.document import Document, require_few
from agenttest_runtime.authoring.sources.github import HEADERS, github
from agenttest_runtime.errors import AgentTestError, DefinitionError, NotAllowedError, NotFoundError, shorten
from agenttest_runtime.importers.api import Api
from agenttest_runtime.importers.refusals import RateLimited
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.safety.addresses import host_listed

if TYPE_CHECKING:
    from agenttest_runtime.safety.network import Client

_READERS = {"Confluence": confluence, "Jira": jira, "GitHub": github}
_SECRETS = {"Confluence": "ATLASSIAN_TOKEN", "Jira": "ATLASSIAN_TOKEN", "GitHub": "GITHUB_TOKEN"}


@dataclass(frozen=True)
class Link:
    vendor: str
    url: SplitResult

    @classmethod
    def parse(cls, given: str) -> Link:
        """`github:` before a URL marks a GitHub Enterprise Server, whose address could be anything."""
        address = given.strip().removeprefix("github:")
        if not re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?/\S+", address, re.IGNORECASE):
            raise DefinitionError(f"'{shorten(given.rpartition('@')[2], 80)}' is not a link. Copy it from the browser.")
        url = urlsplit(address)
        if address != given.strip() or url.hostname in ("github.com", "www.github.com"):
            return cls("GitHub", url)
        if url.path.startswith("/wiki/"):
            return cls("Confluence", url)
        if url.path.startswith(("/browse/", "/jira/", "/issues", "/projects/")):
            return cls("Jira", url)
        raise DefinitionError(
            f"{shorten(given, 80)} is not a link to Confluence, Jira or GitHub. Save it, and pass it in paths."
        )

    @property
    def api_url(self) -> str:
        if self.url.hostname in ("github.com", "www.github.com"):
            return "https://api.github.com"
        return f"{self.url.scheme}://{self.url.netloc}" + ("/api/v3" if self.vendor == "GitHub" else "")


async def read_link(runtime: Runtime, link: Link) -> list[Document]:
    secret, host, shown = _SECRETS[link.vendor], urlsplit(link.api_url).hostname or "", link.url.geturl()
    signed_in = host_listed(host, runtime.workspace.config.secrets.get(secret, ()))
    advice = "" if signed_in else (
        f' No key was sent. To send one, set AGENTTEST_SECRET_{secret} and add {secret} = ["{host}"] under [secrets].'
    )  # fmt: skip
    await runtime.network.addresses(host)
    documents = []
    async with aclosing(runtime.network.client()) as client:
        headers = (HEADERS if link.vendor == "GitHub" else {"Accept": "application/json"}) | (
            {"Authorization": _authorization(runtime, client, secret)} if signed_in else {}
        )
        try:
            async for document in _READERS[link.vendor](Api(client, link.vendor, link.api_url, headers), link.url):
                documents.append(document)
                require_few(len(documents), shown)
        except (NotFoundError, NotAllowedError) as error:
            raise type(error)(f"{error}{advice}") from None
        except RateLimited as error:
            raise RateLimited(error.blame, f"{error}{advice}") from None
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            what = f"it has no {error}" if isinstance(error, KeyError) else "it has another form"
            raise AgentTestError(f"The reply for {shown} is not {link.vendor}'s: {what}. Check the link.") from None
    if not any(each.text.strip() for each in documents):
        raise NotFoundError(f"{shown} leads to no text that could be read. Check the link.{advice}")
    return documents


def _authorization(runtime: Runtime, client: Client, secret: str) -> str:
    """GitHub takes a bearer token. An Atlassian site takes only `email:token`, as Basic credentials."""
    template = f"{{{{secret.{secret}}}}}"
    if secret == _SECRETS["GitHub"]:
        return f"Bearer {template}"
    (value,) = runtime.secrets.values_for(template).values()
    if ":" not in value:
        raise DefinitionError(f"Atlassian needs the token's owner too. Set AGENTTEST_SECRET_{secret} to email:token.")
    encoded = base64.b64encode(value.strip().encode()).decode()
    for form in (encoded, value.partition(":")[2]):
        runtime.secrets.hide(form, secret)
    client.standing_secrets.add(secret)
    return f"Basic {encoded}"
