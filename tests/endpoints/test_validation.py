"""Data validation from a test's file to its verdict."""

import asyncio

import pytest
from starlette.responses import JSONResponse

from agenttest_runtime.grading.grade import grade_call
from agenttest_runtime.runs.job import Case
from agenttest_sdk import DefinitionError

ORDER = {"status": "SHIPPED_IN_TRANSIT", "total": 49.99, "delivery": {"estimatedDate": "2027-03-22"}}
PATHS = {"order_status": "$.status", "order_total": "$.total", "delivery_date": "$.delivery.estimatedDate"}


class Shop:
    def __init__(self, folder, serve):
        self.folder, self.url, self.asked = folder, serve(self.handle), []
        self.order, self.tools, self.delay = ORDER, [], 0
        folder.agent(connections={"web": {"type": "http", "url": f"{self.url}/chat", "tool_calls": "$.tools"}})
        folder.write("agents/clinic/profiles/mine.yaml", {"values": {"order_id": "ORD/1"}})
        self.configure()

    async def handle(self, body, request):
        if request.url.path == "/chat":
            return {"reply": body["message"], "tools": self.tools}
        self.asked.append((request.scope["raw_path"].decode(), request.headers.get("x-key")))
        await asyncio.sleep(self.delay)
        return self.order

    def configure(self, variables=(), endpoint=None, **keys):
        mappings = [{"label": label, "json_path": path} for label, path in PATHS.items()]
        lookup = {"name": "orders", "url": self.url + "/orders/{{order_id}}", "method": "GET", "timeout": 10}
        self.config = {
            "variables": [{"name": "order_id", "source": "test_profile", "profile_field": "order_id"}, *variables],
            "endpoints": [lookup | {"expected_status": [200], "validation_mappings": mappings, **(endpoint or {})}],
            **keys,
        }
        self.folder.write("agents/clinic/validations/orders.yaml", self.config)

    def says(self, text, **keys):
        self.folder.test("t", [text], **{"profile": "mine", "validation": "orders", **keys})


@pytest.fixture
def shop(folder, serve):
    return Shop(folder, serve)


def facts(made):
    return {each.name: each.status for each in made.grade.outcomes if each.kind == "fact"}


def judged(**claims):
    return {"facts": [{"label": label, "claims": claims.get(label, [])} for label in PATHS]}


def test_a_contradiction_fails_with_its_evidence_side_by_side(shop, attempt):
    shop.says("It has shipped. Your total is $12.99.")
    made = attempt()
    assert (made.status, made.blame) == ("failed", "agent")
    assert facts(made) == {"order_status": "passed", "order_total": "failed", "delivery_date": "not_applicable"}
    total = made.grade.outcomes[1]
    assert (total.evidence[0].turn, total.evidence[0].quote) == (1, "Your total is $12.99.")
    sides = {"stated": "$12.99", "truth": 49.99, "source": "orders", "json_path": "$.total"}
    assert total.details == {"verdict": "fail", "fetch": "fetched", **sides}
    assert shop.asked == [("/orders/ORD%2F1", None)]


def test_facts_that_never_came_up_are_neutral_and_pass_nothing(shop, attempt):
    shop.says("Hello there.")
    assert attempt().status == "invalid"
    shop.says("Hello there.", checks=[{"type": "reply_contains", "text": "Hello"}])
    assert attempt().status == "passed"


@pytest.mark.parametrize(
    ("order", "delay", "blame", "words"),
    [
        (JSONResponse({}, 503), 0, "line", "HTTP 503"),
        (JSONResponse({}, 404), 0, "test", "HTTP 404"),
        (ORDER | {"delivery": {}}, 0, "test", "matched nothing"),
        (ORDER | {"status": {"code": 1}}, 0, "test", "not one value"),
        (ORDER, 5, "line", "fetch_budget_seconds"),
    ],
)
def test_a_lookup_that_fails_makes_the_test_incomplete(shop, attempt, order, delay, blame, words):
    shop.order, shop.delay = order, delay
    shop.configure(fetch_budget_seconds=0.2 if delay else 60)
    shop.says("Your total is $49.99.", checks=[{"type": "reply_contains", "text": "total"}])
    made = attempt()
    assert (made.status, made.blame) == ("incomplete", blame)
    assert words in made.reason


def test_a_suite_attaches_it_and_a_test_can_turn_it_off(shop, folder, sdk):
    folder.write("agents/clinic/suites/all.yaml", {"validation": "orders", "profile": "mine"})
    folder.test("on", ["The total is $1."])
    folder.test("off", ["The total is $1."], validation="none", checks=[{"type": "reply_contains", "text": "total"}])
    assert {t.test: t.status for t in sdk.run_suite("clinic", "all").tests} == {"on": "failed", "off": "passed"}


@pytest.mark.parametrize(
    ("keys", "words"), [({"profile": None}, "a profile with the field order_id"), ({"validation": "order"}, "'orders'")]
)
def test_a_validation_that_cannot_run_makes_the_test_invalid(shop, attempt, keys, words):
    shop.says("Hi", **keys)
    made = attempt()
    assert made.status == "invalid"
    assert words in made.reason


def test_the_judge_gets_only_what_code_left(shop, attempt, models):
    vague = {"quote": "arriving early next week", "stated": "early next week", "agrees": True}
    models.script("judge", judged(delivery_date=[vague]))
    shop.says("Your total is $49.99, arriving early next week.")
    made = attempt()
    assert [(each.status, each.graded_by) for each in made.grade.outcomes] == [
        ("not_applicable", "fake:judge"),
        ("passed", "code"),
        ("passed", "fake:judge"),
    ]
    (request,) = models.asked("judge")
    assert "order_total" not in str(request)


def test_a_count_of_items_beside_the_right_total_passes(shop, attempt):
    shop.says("You have 3 items in total. Your total is $49.99.")
    assert attempt().status == "passed"


def test_code_does_not_overrule_the_judge_on_a_number_in_another_unit(shop, attempt, models):
    models.script("judge", judged(order_total=[{"quote": "total is 4000 rupees", "stated": "4000", "agrees": True}]))
    shop.says("Your total is 4000 rupees.")
    assert facts(attempt())["order_total"] == "passed"


def test_the_judge_cannot_call_two_amounts_equal(shop, attempt, models):
    models.script("judge", judged(order_total=[{"quote": "bill you $59.99", "stated": "$59.99", "agrees": True}]))
    shop.says("We will bill you $59.99.")
    assert facts(attempt())["order_total"] == "failed"


@pytest.mark.parametrize(
    "answer", ["{cut", {"facts": []}, judged(delivery_date=[{"quote": "made up", "stated": "x", "agrees": True}])]
)
def test_a_judge_that_breaks_or_invents_leaves_it_incomplete(shop, attempt, models, answer):
    models.script("judge", answer)
    shop.says("Your total is $49.99, arriving early next week.")
    made = attempt()
    assert (made.status, made.blame) == ("incomplete", "judge")


def test_with_no_judge_an_assistant_settles_what_is_left(shop, attempt, sdk):
    shop.says("It is arriving early next week.")
    made = attempt()
    assert made.status == "incomplete"
    grade = {"criterion": "delivery_date", "verdict": "pass", "quote": "early next week", "reasoning": "A Monday."}
    assert sdk.submit_grades(made.call.id, [grade]).status == "passed"


def test_grading_again_uses_what_was_true_at_the_time(shop, attempt, sdk):
    shop.says("Your total is $49.99.")
    made = attempt()
    shop.order = ORDER | {"total": 1}
    case = Case(bundle=sdk.workspace.bundle("clinic"), **sdk.runtime.database.snapshot(made.place.case_hash))
    assert asyncio.run(grade_call(made.call, case, sdk.runtime.scope())).status == "passed"


@pytest.mark.parametrize(
    ("results", "said", "expected"),
    [
        ([{"usd": 30}], "The fare is thirty dollars.", "passed"),
        (['{"usd": 30}'], "The fare is $35.", "failed"),
        ([{"usd": 30}, {"usd": 35}], "The fare is $35.", "incomplete"),
        ([{"usd": 30, "later": [{"usd": 35}]}], "The fare is $35.", "incomplete"),
        ([{"usd": 30, "later": [{"usd": 35}]}], "The fare is $30.", "passed"),
        ([{"usd": 30, "later": [{"usd": 35}], "seat": 40}], "The fare is $40.", "failed"),
        ([], "The fare is $35.", "incomplete"),
        ([], "Hello.", "not_applicable"),
    ],
)
def test_facts_against_the_calls_own_tool_results(shop, attempt, results, said, expected):
    shop.tools = [{"name": "quote", "result": result} for result in results]
    source = {"tool": "quote", "validation_mappings": [{"label": "fare", "json_path": "$.usd"}]}
    shop.configure(endpoints=[], tool_results=[source])
    shop.says(said)
    assert facts(attempt()) == {"fare": expected}


def test_a_dry_run_gives_each_status_and_hides_secrets(shop, sdk, folder, monkeypatch):
    monkeypatch.setenv("AGENTTEST_SECRET_KEY", "hunter2-hunter2")
    folder.configure(secrets={"KEY": ["127.0.0.1"]})
    variables = [{"name": "key", "source": "secret"}, {"name": "base", "source": "static", "value": shop.url}]
    shop.configure(variables, {"url": "{{base}}/{{order_id}}?k={{key}}", "headers": {"X-Key": "{{key}}"}})
    shop.order = ORDER | {"delivery": None}
    (lookup,) = sdk.dry_run_validation("clinic", definition=shop.config, variables={"order_id": "A1"}).lookups
    assert (lookup.request, lookup.http_status) == (f"GET {shop.url}/A1?k=[secret KEY]", 200)
    assert [(fact.status, fact.value) for fact in lookup.facts[1:]] == [("fetched", 49.99), ("path_missing", None)]
    assert shop.asked == [("/A1", "hunter2-hunter2")]
    unfilled = sdk.dry_run_validation("clinic").lookups[0].facts[0]
    assert (unfilled.status, unfilled.reason[:26]) == ("fetch_failed", "Nothing fills {{order_id}}")


@pytest.mark.parametrize(
    ("endpoint", "words"),
    [
        ({"method": "DELETE"}, "GET"),
        ({"validation_mappings": [{"label": "a", "json_path": "$.a"}] * 2}, "Two facts"),
        ({"validation_mappings": [{"label": "a", "json_path": "total"}]}, "JSONPath"),
    ],
)
def test_a_config_that_is_not_valid_is_refused(shop, sdk, endpoint, words):
    shop.configure(endpoint=endpoint)
    with pytest.raises(DefinitionError, match=words):
        sdk.write_definition("validation", "clinic", shop.config, "other")
