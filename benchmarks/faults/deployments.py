"""A process that serves any deployment at /FAULT/NUMBER, apart from the tester so that neither holds up the other."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from starlette.applications import Starlette
from starlette.routing import Mount

from agenttest_cli.demo.server import serving
from benchmarks.faults.catalogue import FAULTS, SOUND


@contextmanager
def deployments(voice: bool) -> Iterator[list[str]]:
    """Gives the web service's URL and, with `voice`, the phone line's."""
    command = [sys.executable, "-m", __name__, *(["voice"] if voice else [])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()


def _web_app() -> Starlette:
    @cache
    def deployed(fault: str, number: str) -> Starlette:
        return FAULTS.get(fault, SOUND).web_app()

    async def route(scope, receive, send) -> None:
        await deployed(**scope["path_params"])(scope, receive, send)

    return Starlette(routes=[Mount("/{fault}/{number}", route)])


def _phone_line():
    from agenttest_cli.demo.sockets import serving_sockets
    from agenttest_cli.demo.spoken import make_spoken_app
    from benchmarks.faults import phone

    async def answer(request):
        fault = FAULTS.get(request.match_info["fault"], SOUND)
        return await getattr(phone, fault.call).answer(request, fault.rules)

    app = make_spoken_app()
    app.router.add_get("/{fault}/{number}/media", answer)
    return serving_sockets(app)


if __name__ == "__main__":
    logging.disable(logging.ERROR)  # some faults crash, as they are meant to
    with ExitStack() as stack:
        urls = [f"http://127.0.0.1:{stack.enter_context(serving(_web_app()))}"]
        if sys.argv[1:]:
            urls.append(f"ws://127.0.0.1:{stack.enter_context(_phone_line())}")
        print(*urls, flush=True)
        sys.stdin.read()
