"""Small deployed agents, and a way to run one test on them."""

SAYS_OK = [{"type": "reply_contains", "text": "ok"}]


def ok(body, request):
    return {"reply": "OK", "tool_calls": []}


def deploy(folder, url, **keys):
    folder.agent(connections={"web": {"type": "http", "url": url, **keys}})


def only_call(sdk, **options):
    (test,) = sdk.run_suite("clinic", **options).tests
    return sdk.get_call(test.attempts[0].call_id)
