"""What must hold for any template, any text that is normalised, and any metrics that are rolled up."""

import json
import re
import statistics
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.grading.evidence import folded
from agenttest_runtime.grading.results import MetricResult
from agenttest_runtime.metrics.rollup import roll_up_metrics
from agenttest_runtime.profiles.filling import filled
from agenttest_runtime.templates import names_in, render_header, render_json, render_text, render_url
from agenttest_runtime.text.word_errors import word_errors

TEXT = st.lists(st.text(max_size=4) | st.sampled_from(["{{a}}", "{{b}}", "\\1", "..", "/?#&=", "\r\n", '"'])).map(
    "".join
)
VALUES = TEXT | st.integers() | st.booleans() | st.none() | st.lists(TEXT, max_size=2)
WORDS = st.lists(st.sampled_from(["book", "café", "tuesday", "please", "don't", "cleaning"]), min_size=1, max_size=12)
RESULTS = st.one_of(
    st.builds(MetricResult, value=st.integers(0, 10_000), status=st.sampled_from(["passed", "failed", "info"])),
    st.builds(
        MetricResult, status=st.sampled_from(["not_applicable", "not_graded"]), reason=st.sampled_from("abcdefg")
    ),
)


@given(TEXT, TEXT)
def test_a_value_is_never_read_as_a_template(a, b):
    assert render_text("<{{a}}|{{ b }}>", {"a": a, "b": b}) == f"<{a}|{b}>"


@given(TEXT.filter(bool), TEXT.filter(bool))
def test_a_value_stays_inside_its_part_of_a_url(a, b):
    url = urlsplit(render_url("https://shop.example/orders/{{a}}/items?q={{b}}&n=1", {"a": a, "b": b}))
    _, orders, segment, items = url.path.split("/")
    assert (url.netloc, orders, unquote(segment), items, url.fragment) == ("shop.example", "orders", a, "items", "")
    assert segment not in (".", "..") and parse_qs(url.query) == {"q": [b], "n": ["1"]}


@given(TEXT)
def test_a_header_stays_one_line_and_keeps_its_words(a):
    header = render_header("Bearer {{a}}", {"a": a})
    assert not re.search(r"[\x00-\x1f\x7f]", header)
    assert re.findall(r"\w+", header) == ["Bearer", *re.findall(r"\w+", a)]


@given(VALUES, TEXT)
def test_json_keeps_its_shape_and_a_whole_placeholder_its_type(a, b):
    template = {"whole": "{{a}}", "inside": [{"text": "b={{b}}"}, 7]}
    assert json.dumps(render_json(template, {"a": a, "b": b})) == json.dumps(
        {"whole": a, "inside": [{"text": f"b={b}"}, 7]}
    )
    assert names_in(template) == {"a", "b"}


@given(
    st.text(st.characters(codec="utf-8"), min_size=1, max_size=20)
    | st.text("\\.^$*+?()[]{}|-a", min_size=1, max_size=20)
)
def test_a_profiles_value_matches_only_itself_in_a_regex(value):
    check = {"type": "reply_contains", "regex": "{{profile.a}}"}
    test = filled({"name": "t", "caller": {"script": ["Hi"]}, "checks": [check]}, {"a": value}, "row 1")
    assert re.fullmatch(test.checks[0].regex, value) and not re.fullmatch(test.checks[0].regex, "☃" * len(value) + "☃")


@given(WORDS, st.sampled_from([" ", "\xa0", "\r\n", " \t"]), st.sampled_from([str.upper, str.title, str]))
def test_case_spacing_and_typography_change_no_text(words, gap, case):
    typed = case(gap.join(words)).replace("'", "’").replace("é", "e\u0301")
    assert folded(typed) == folded(folded(typed)) == " ".join(words)
    assert word_errors(" ".join(words), typed).rate == 0


@given(st.lists(RESULTS, min_size=1, max_size=30), st.integers(0, 3), st.randoms())
def test_every_call_is_either_in_a_metrics_figures_or_left_out(results, unscored, random):
    calls = [(str(n), {"m": result}) for n, result in enumerate(results)] + [("none", {})] * unscored
    random.shuffle(calls)
    rolled = roll_up_metrics(calls)["m"]
    values = [result.value for result in results if result.value is not None]
    decided = [result.status == "passed" for result in results if result.status in ("passed", "failed")]
    assert (rolled.measured, sum(each.count for each in rolled.left_out)) == (len(values), len(calls) - len(values))
    assert rolled.pass_rate == (pytest.approx(statistics.mean(decided), abs=1e-4) if decided else None)
    if len(values) > 1:
        p90 = statistics.quantiles(values, n=10, method="inclusive")[-1]
        expected = (statistics.mean(values), statistics.median(values), p90)
        assert (rolled.mean, rolled.median, rolled.p90) == pytest.approx(expected, abs=1e-3)
    else:
        assert rolled.mean == rolled.median == rolled.p90 == next(iter(values), None)
