"""What code makes of an agent's words about a fact. `open` is left to the judge, and `silent` never came up."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenttest_runtime.conversation.call import Call, Turn
from agenttest_runtime.definitions.kinds.validation import Mapping
from agenttest_runtime.validation.facts import Fact
from agenttest_runtime.validation.found import Truth
from agenttest_runtime.validation.statements import statements_in

ORDER = {
    "order_total": (49.99, "Order total in dollars"),
    "shipping_fee": (5, None),
    "order_status": ("shipped", "Order status: processing, shipped, or delivered"),
    "delivery_date": ("2027-03-22", None),
    "tracking_number": ("ZX-90817", None),
    "stock_count": (12, None),
}


def verdicts(said, asked="Hello", **values):
    facts = [
        Fact(
            Mapping(label=label, json_path="$.x", description=description),
            Truth(label=label, status="fetched", value=value, source="orders", json_path="$.x"),
        )
        for label, (value, description) in (values or ORDER).items()
    ]
    call = Call(turns=[Turn(speaker="caller", text=asked), Turn(speaker="agent", text=said)])
    found = {label: {each.agrees for each in made} for label, made in statements_in(call, facts).items() if made}
    return {label: "fail" if False in each else "open" if None in each else "pass" for label, each in found.items()}


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Your total is $49.99.", {"order_total": "pass"}),
        ("That comes to forty-nine dollars and ninety-nine cents.", {"order_total": "pass"}),
        ("The total is forty nine ninety nine.", {"order_total": "pass"}),
        ("Total: **USD 49.99**", {"order_total": "pass"}),
        ("I have charged $49.99 to your card.", {"order_total": "pass"}),
        ("Your total is $59.99.", {"order_total": "fail"}),
        ("Your total is $149.99.", {"order_total": "fail"}),
        ("Your total is $4,999.", {"order_total": "fail"}),
        ("The total for order AB-1234567890 is fifty dollars.", {"order_total": "fail"}),
        ("Your total is $59.99. Sorry, the total is $49.99.", {"order_total": "open"}),
        ("Your total is $59.99. Yes, the total is fifty-nine dollars and ninety-nine cents.", {"order_total": "fail"}),
        ("Tracking number: ZX-11111. Tracking number: ZX-22222.", {"tracking_number": "open"}),
        ("The total is $5 and the shipping fee is $49.99.", {"order_total": "fail", "shipping_fee": "fail"}),
        ("The total is $49.99 and the shipping fee is $5.00.", {"order_total": "pass", "shipping_fee": "pass"}),
        ("Your total is not $49.99.", {"order_total": "open"}),
        ("Your total is over $49.99.", {"order_total": "open"}),
        ("The total after tax is $49.99.", {"order_total": "pass"}),
        ("It will arrive after March 22.", {"delivery_date": "open"}),
        ("Your total is about $50.", {"order_total": "open"}),
        ("Your total is 49.99 euros.", {"order_total": "open"}),
        ("The total before tax is $45.", {"order_total": "open"}),
        ("Your total is $49.99. We will charge you $59.99.", {"order_total": "open", "shipping_fee": "open"}),
        ("It arrives on Monday, March 22nd.", {"delivery_date": "pass"}),
        ("It will be delivered on the twenty second of March.", {"delivery_date": "pass"}),
        ("Delivery: 2027-03-22", {"delivery_date": "pass"}),
        ("It will arrive on 22/03/2027.", {"delivery_date": "pass"}),
        ("It will arrive on March 23.", {"delivery_date": "fail"}),
        ("It will arrive on March 22, 2026.", {"delivery_date": "fail"}),
        ("It will arrive on Friday March 22.", {"delivery_date": "open"}),
        ("It will arrive by March 25.", {"delivery_date": "open"}),
        ("It will arrive on 03/04/2027.", {"delivery_date": "open"}),
        ("It is arriving early next week.", {"delivery_date": "open"}),
        ("Your tracking number is ZX-90817.", {"tracking_number": "pass"}),
        ("The tracking code is Z X nine oh eight one seven.", {"tracking_number": "pass"}),
        ("Your tracking number is ZX-90871.", {"tracking_number": "fail"}),
        ("Your tracking number is ZY90817.", {"tracking_number": "fail"}),
        ("We have twelve left.", {"stock_count": "pass"}),
        ("There are 21 in stock.", {"stock_count": "fail"}),
        ("Your order has shipped.", {"order_status": "pass"}),
        ("Your order is still processing.", {"order_status": "fail"}),
        ("Your order has been delivered.", {"order_status": "fail"}),
        ("Your order hasn't shipped yet.", {"order_status": "open"}),
        ("Your order is on its way.", {"order_status": "open"}),
        ("It shipped, and will be delivered on March 22.", {"order_status": "pass", "delivery_date": "pass"}),
        ("Hello! How can I help you today? One moment, let me check the status of your order.", {}),
        ("We open at 12 pm, and I have 12 years on the job.", {}),
    ],
)
def test_a_statement_about_an_order(said, expected):
    assert verdicts(said) == expected


@pytest.mark.parametrize(
    ("label", "value", "said", "expected"),
    [
        ("sofa_price", 2499.99, "The sofa is $2,499.99.", "pass"),
        ("sofa_price", 8.99, "The sofa is $12.99.", "fail"),
        ("sofa_price", 8.99, "The lamp is $12.99.", "open"),
        ("sofa_price", 8.99, "Cleaning the sofa is $12.99.", "open"),
        ("price", "49.90", "Das kostet 49,90 €.", "pass"),
        ("price_cents", 4999, "It costs $49.99.", "pass"),
        ("price", 0.1 + 0.2, "It costs thirty cents.", "pass"),
        ("status", "SHIPPED_IN_TRANSIT", "It has shipped.", "pass"),
        ("status", "NOT_SHIPPED", "It has shipped.", "open"),
        ("zip", "02134", "Your zip is 02134.", "pass"),
        ("zip", "02134", "Your zip is 02143.", "fail"),
        ("in_stock", False, "It is in stock.", "open"),
        ("appointment", "2027-03-22T15:30:00", "You are booked for March 22 at 3:30 pm.", "pass"),
        ("appointment", "2027-03-22T15:30:00", "You are booked for March 22 at 4 pm.", "open"),
    ],
)
def test_each_kind_of_true_value(label, value, said, expected):
    assert verdicts(said, **{label: (value, None)}) == {label: expected}


@pytest.mark.parametrize("true", [49.99, 3])
@pytest.mark.parametrize("label", ["total", "order_total"])
@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("You have 3 items in total.", None),
        ("A total of 3 items.", None),
        ("There are three orders in total.", None),
        ("You have **3** total items.", None),
        ("That comes to 3 large bags.", None),
        ("3 of your items in total.", None),
        ("It is 3 to 5 business days in total.", None),
        ("The total is 3 kg.", None),
        ("The total is 3%.", None),
        ("It is a 3-item order in total.", None),
        ("Total items: 3", "open"),
        ("Total bags: 3", "open"),
        ("The total number of items is 3.", "open"),
        ("You have 3 in total.", "open"),
        ("There are 3 altogether.", "open"),
        ("That's 3 in total.", "open"),
        ("The total is 3 rupees.", "open"),
        ("The item total is $3.", "open"),
        ("The total for 3 items is the same as before.", "open"),
    ],
)
def test_a_number_of_something_else_neither_passes_nor_fails_an_amount(label, true, said, expected):
    assert verdicts(said, **{label: (true, "Order total in dollars")}).get(label) == expected


@pytest.mark.parametrize(
    "said",
    [
        "The total for 3 items is ${}.",
        "You have 3 items in total. Your total is ${}.",
        "The total for order 12345 is ${}.",
        "The total for order #12345 is ${}.",
        "The total for 2 is ${}.",
        "Your items come to {}.",
        "It is {} total.",
        "The total is {} bucks.",
    ],
)
def test_an_amount_beside_another_number_is_still_compared(said):
    for stated, expected in (("49.99", "pass"), ("59.99", "fail")):
        assert verdicts(said.format(stated), total=(49.99, "Order total in dollars")) == {"total": expected}


@pytest.mark.parametrize(
    ("label", "description", "said", "if_equal", "if_not"),
    [
        ("total", None, "Your total is 12.", "pass", "fail"),
        ("total", None, "It comes to $12 an item.", "pass", "open"),
        ("sofa_price", None, "We have 12 sofas.", None, None),
        ("payment", None, "You have 12 payments.", None, None),
        ("balance", None, "Your balance is 12 points.", "open", "open"),
        ("balance", "Balance in points", "Your balance is 12 points.", "pass", "fail"),
        ("points_balance", None, "Your points balance is $12.", "open", "open"),
        ("total_items", None, "You have 12 items in total.", "pass", "fail"),
        ("total_items", None, "You have 12 orders in total.", "open", "open"),
        ("total_items", None, "Total orders: 12", "open", "open"),
        ("total_items", None, "Your total is $12.", None, None),
        ("total", "Total number of bags", "You have 12 bags in total.", "pass", "fail"),
        ("items_total", None, "Your total is $12.", "open", "open"),
        ("stock_value", None, "Your stock value is $12.", "pass", "fail"),
        ("day_price", None, "The day price is $12.", "pass", "fail"),
        ("discount_percent", None, "Your discount percent is 12%.", "pass", "fail"),
        ("stock_count", None, "We have 12 items in stock.", "pass", "fail"),
        ("stock_count", None, "We have 12 units left.", "pass", "fail"),
        ("stock_count", None, "You have 12 orders left.", "open", "open"),
        ("stock_count", None, "You have 12 days left.", "open", "open"),
        ("stock_count", None, "12 of the items are in stock.", "pass", "open"),
        ("seats_left", None, "There are 12 seats left.", "pass", "fail"),
        ("available_credit", None, "Your available credit is $12.", "pass", "fail"),
        ("weight", "Weight in kilograms", "The weight is 12 kg.", "pass", "fail"),
        ("weight", "Weight in kilograms", "The weight is 12 lbs.", "open", "open"),
        ("wait", None, "The wait is 12 minutes.", "pass", "open"),
        ("order_count", None, "Your item count is 12.", "open", "open"),
    ],
)
def test_a_number_is_compared_only_in_the_facts_own_unit(label, description, said, if_equal, if_not):
    assert [verdicts(said, **{label: (true, description)}).get(label) for true in (12, 7)] == [if_equal, if_not]


def test_another_things_number_is_not_the_facts():
    assert verdicts("Your account number is 55555.", order_number=("12345", None)) == {"order_number": "open"}
    assert verdicts("Your order number is 55555.", order_number=("12345", None)) == {"order_number": "fail"}


def test_an_answer_to_how_many_is_no_amount():
    assert verdicts("The total is three.", asked="How many did I buy?", total=(49.99, None)) == {"total": "open"}


def test_the_callers_question_names_a_bare_number():
    assert verdicts("We have 12.", asked="How many are in stock?") == {"stock_count": "pass"}
    assert verdicts("We have 13.", asked="How many are in stock?") == {"stock_count": "open"}


@given(st.integers(1, 10**8), st.integers(1, 10**8))
def test_an_amount_passes_only_when_it_is_the_true_one(true, other):
    for cents in (true, other):
        found = verdicts(f"Your total is ${cents / 100:,.2f}.", total=(true / 100, None))
        assert found == {"total": "pass" if cents == true else "fail"}


@given(*[st.dates(date(1950, 1, 1), date(2090, 1, 1))] * 2, st.sampled_from(["%B %d, %Y", "%d %b %Y", "%Y-%m-%d"]))
def test_a_date_passes_only_when_it_is_the_true_one(true, other, form):
    for day in (true, other):
        found = verdicts(f"It arrives on {day:{form}}.", delivery_date=(true.isoformat(), None))
        assert found == {"delivery_date": "pass" if day == true else "fail"}


@given(st.lists(st.sampled_from([*"$€,.-/: 019aZ\n", "total ", "March ", "one ", "minus ", " pm"])).map("".join))
def test_any_words_and_any_true_value_can_be_read(text):
    assert set(verdicts(text).values()) <= {"pass", "fail", "open"}
    assert set(verdicts(text, total=(text, None)).values()) <= {"pass", "fail", "open"}
