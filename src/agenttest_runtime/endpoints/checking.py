"""Trying a connection of any kind with one message, and saying what stands in the way."""

from contextlib import AsyncExitStack, suppress
from typing import Any

from agenttest_runtime.connections.http import HttpSpec
from agenttest_runtime.conversation.call import Call, Trouble
from agenttest_runtime.conversation.callers import ScriptedCaller
from agenttest_runtime.conversation.loop import converse, note_trouble
from agenttest_runtime.conversation.transcript import as_lines
from agenttest_runtime.definitions.caller import CallerSpec, Step
from agenttest_runtime.definitions.kinds.suite import Suite
from agenttest_runtime.definitions.kinds.test import Test
from agenttest_runtime.definitions.workspace import Workspace
from agenttest_runtime.endpoints.answers import Answer
from agenttest_runtime.endpoints.credentials import HIDDEN, names_a_credential, without_typed_credentials
from agenttest_runtime.endpoints.json_text import mended, read_json
from agenttest_runtime.endpoints.phases import ProfileConnection
from agenttest_runtime.endpoints.proposing import propose
from agenttest_runtime.endpoints.sending import Log
from agenttest_runtime.endpoints.setup_report import Exchange, SetupReport
from agenttest_runtime.errors import shorten
from agenttest_runtime.runs.job import Attempt, Case
from agenttest_runtime.runs.observer import observers_of
from agenttest_runtime.runs.plan import resolve_case
from agenttest_runtime.runtime import Scope
from agenttest_runtime.safety.secrets import Secrets
from agenttest_runtime.templates import as_text

_NOISE = ("host", "user-agent", "accept", "accept-encoding", "connection", "content-length")


def trial_case(
    workspace: Workspace, agent: str, via: str | None, test: str | None, message: str, seconds: float
) -> Case:
    """A test of one message. It borrows the variables, profile and number of `test`, and has no tool run for real."""
    bundle = workspace.bundle(agent)
    like = workspace.read(Test, agent, test) if test else None
    caller = CallerSpec(script=[Step(say=message)], number=like.caller.number if like else None, max_duration=seconds)
    trial = Test(name="Setup", caller=caller, variables=like.variables if like else {}, profile=like and like.profile)
    case = Case(agent_name=agent, bundle=bundle, test_id="setup", test=trial, via=via or bundle.agent.vias[0])
    return resolve_case(case, Suite(), workspace)[0]


async def try_connection(case: Case, scope: Scope, report: SetupReport, room: int) -> None:
    """Fill the report in. `room` is how many characters of all the bodies to show."""
    spec, attempt, log = case.connection, Attempt(case, scope, Call(source="check_setup")), Log()
    call, secrets = attempt.call, scope.runtime.secrets
    try:
        async with AsyncExitStack() as observing:
            for observer in observers_of(case):
                await observing.enter_async_context(observer.around(attempt))
            connection = ProfileConnection(spec, attempt, log) if isinstance(spec, HttpSpec) else spec.connect(attempt)
            await converse(ScriptedCaller(case.test.caller.script), connection)
            secrets = connection.client.secrets if isinstance(connection, ProfileConnection) else secrets
    except Exception as error:
        note_trouble(call, error)
    if not call.trouble and not call.said_by("agent"):
        call.trouble = Trouble(blame="agent", reason="The agent was reached, but said nothing. See its logs.")
    report.status = "broken" if call.trouble else "works"
    if call.trouble:
        report.problem, report.blame = secrets.mask(call.trouble.reason), call.trouble.blame
    report.transcript = [shorten(secrets.mask(line), 240) for line in as_lines(call).splitlines()[:-1][:6]]
    if call.recording:
        report.notes.append(f"The recording is {call.recording.path}.")
    if spec.stub_server and not call.tool_calls:
        report.notes.append("No tool call reached the stub server. To try it, pass a message that needs a tool.")
    report.exchanges = [_shown(phase, answer, secrets, room // min(len(log), 5)) for phase, answer in log[-5:]]
    if isinstance(spec, HttpSpec) and (chats := [answer for phase, answer in log if phase == "chat"]):
        report.proposed = _proposed(spec, chats[-1], case.test.caller.script[0].text, bool(call.said_by("agent")))


def _proposed(spec: HttpSpec, answer: Answer, sent: str, replied: bool) -> dict[str, str]:
    response = answer.response
    if response.status >= 300 or spec.format == "text":
        return {}
    if answer.events is not None:
        documents = [mended(event.parsed) for event in answer.events if isinstance(event.parsed, dict)]
    else:
        try:
            documents = [read_json(response.text)]
        except ValueError:
            return {"format": "text"} if response.text.strip() and not response.text.lstrip().startswith("<") else {}
    proposed = propose(documents, sent)
    # What is set stands, unless it is the reply's path and found nothing.
    return {
        key: value
        for key, value in proposed.items()
        if value != getattr(spec, key) and (key not in spec.model_fields_set or (key == "reply" and not replied))
    }


def _shown(phase: str, answer: Answer, secrets: Secrets, room: int) -> Exchange:
    request, response = answer.request, answer.response

    def safe(text: str, length: int) -> str:
        """Beside known secrets, hide what is named like one: a refresh token, or a key typed into the file."""
        with suppress(ValueError):
            return shorten(secrets.mask(as_text(_without_credentials(read_json(text)))), length)
        return shorten(secrets.mask(without_typed_credentials(text)), length)

    headers = {name: value for name, value in request.headers.items() if name not in _NOISE}
    return Exchange(
        phase=phase,
        request=f"{request.method} {safe(secrets.mask(str(request.url)), 200)}",
        headers={
            name: shorten(
                masked if (masked := secrets.mask(value)) != value or not names_a_credential(name) else HIDDEN, 80
            )
            for name, value in list(headers.items())[:6]
        },
        body=safe(request.content.decode(errors="replace"), room // 3) or None,
        status=response.status,
        response=safe(response.secrets.mask(response.text), room * 2 // 3),
        duration_ms=round((answer.ended_at - answer.sent_at) * 1000),
    )


def _without_credentials(data: Any) -> Any:
    if isinstance(data, list):
        return [_without_credentials(each) for each in data]
    if not isinstance(data, dict):
        return data
    return {
        key: HIDDEN if isinstance(value, str) and names_a_credential(key) else _without_credentials(value)
        for key, value in data.items()
    }
