"""The viewer's web application. It only reads."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from agenttest_cli.viewer.guard import Guard
from agenttest_cli.viewer.served import Served
from agenttest_runtime.errors import AgentTestError, NotFoundError
from agenttest_runtime.reports.causes import RunReport
from agenttest_runtime.reports.pages.drawing import environment
from agenttest_runtime.reports.pages.site import Page
from agenttest_runtime.runtime import Runtime
from agenttest_runtime.store import results


def make_app(runtime: Runtime, unmasked: bool = False) -> ASGIApp:
    """Its endpoints block, so Starlette runs them in threads."""
    site = Served(runtime.database, runtime.workspace, unmasked)
    for name in environment().list_templates(["html"]):  # compiled now, so that the first page is as quick as any
        environment().get_template(name)

    def whole(page: Page, section: str, pulse: str | None = None, status: int = 200) -> Response:
        return HTMLResponse(site.draw("layout", page=page, pages={}, pulse=pulse, section=section), status)

    def showing(path: str, section: str, make: Callable[..., Page]) -> Route:
        def endpoint(request: Request) -> Response:
            stamp = results.pulse(site.database)[0]
            page = make(request.query_params, **request.path_params)
            return whole(page, section, stamp if page.live else None)

        return Route(path, endpoint)

    def metrics(request: Request) -> Response:
        return HTMLResponse(site.metrics(RunReport(site.database, request.path_params["name"]).call_ids))

    def recording(request: Request) -> Response:
        from agenttest_runtime.reports.sound import playable

        return Response(
            playable(site.workspace, site.stored_call(request.path_params["name"]), "wav"), media_type="audio/wav"
        )

    def pulse(_: Request) -> Response:
        stamp, going = results.pulse(site.database)
        return JSONResponse({"stamp": stamp, "going": going})

    def problem(_: Request, error: Exception) -> Response:
        ours = isinstance(error, AgentTestError)
        page = Page("Nothing to show", site.draw("problem", message=str(error) if ours else "There is no such page."))
        return whole(page, "", status=400 if ours and not isinstance(error, NotFoundError) else 404)

    routes = [
        showing("/", "Agents", site.agents_page),
        showing("/agents/{name}", "Agents", site.agent_page),
        showing("/runs", "Runs", site.runs_page),
        showing("/runs/{name}", "Runs", site.run_page),
        showing("/compare", "Runs", site.comparison_page),
        showing("/calls", "Calls", site.calls_page),
        showing("/calls/{name}", "Calls", site.call_page),
        showing("/calls/{name}/attempts", "Calls", site.attempts_page),
        Route("/runs/{name}/metrics", metrics),
        Route("/calls/{name}/recording", recording),
        Route("/pulse", pulse),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={AgentTestError: problem, 404: problem}))
