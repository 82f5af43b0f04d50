"""The English words by which a statement is tied to a fact."""


def stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "al", "s", "y", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


PLURAL_THINGS = _set("orders accounts items products customers members")
THINGS = frozenset(map(stem, PLURAL_THINGS))
GOODS = stems("item product unit piece")

GENERIC = THINGS | stems("current estimated expected latest the of in is has")
"""Words of a label that people leave out: order_total is "your total"."""

KIND_WORDS = stems("price cost amount value date day number code id count quantity level status state cents usd")
"""Words of a label that the value itself implies: sofa_price is "the sofa is $900"."""

MONEY = stems("price cost total subtotal amount balance fee charge fare premium payment refund dollars euros pounds")

SUMS = stems("total altogether")
STOCK = stems("stock inventory")
LEFT = STOCK | stems("left available remaining")
COUNTS = stems("count quantity qty num")
OTHER_CURRENCIES = stems(
    "bucks quid rupees pesos francs yen yuan kronor rand dirhams usd eur gbp cad aud dollars euros"
)
_MEASURES = _set(
    "percent/percentage/pct points/pts credits stars miles kilometers/kilometres/km meters/metres centimeters/cm "
    "inches feet/foot/ft kilograms/kilos/kg grams lb/lbs ounces/oz liters/litres gallons degrees gigabytes/gb "
    "megabytes/mb kwh seconds/secs minutes/mins hours/hrs days nights weeks months years"
)
MEASURES = {name: stems(each.replace("/", " ")) for each in _MEASURES for name in each.split("/")}
"""The stems of all of a unit's spellings, by each of them."""
ALL_MEASURES = frozenset(map(stem, MEASURES))

SYNONYMS = [
    stems("price cost sells"),
    stems("total altogether comes"),
    stems("delivery deliver arrive arrival eta"),
    stems("stock left available remaining inventory units"),
    stems("balance owe outstanding"),
    stems("expiry expire expiration ends"),
    stems("number code id reference"),
    stems("appointment booked scheduled"),
]

FILLER = stems(
    "a an the your our its it this that these is are has have been will be should on at for of to in by we i you "
    "and but so which currently now right just only exactly still already see can show shows looks like as "
    "am sure okay yes well there here come due set expected estimated"
)
"""A clause with nothing else but a fact's own words and a value states that value of that fact."""

NEGATIONS = stems("not no never nor neither without instead rather than")
HEDGES = stems(
    "about around roughly approximately nearly almost over under above below least most up between from before after by"
)
NOT_YET = stems("will would should be once when if until before soon")
DOUBTS = NOT_YET | stems("may might maybe partly partially almost either or")
NO_UNITS = _set(
    "a an the your our my its it this that these those is are was were has have had been will would should can be on "
    "at for of to in by we i you they and but or so which if when because since as with without including excluding "
    "plus minus each per apiece after before from until than not now right just only still already here there today "
    "tomorrow tonight due even flat overall please though too again"
)
"""Words that follow a number without saying what it is a number of."""
ASSERTS = stems("is are was were has have will should costs comes arrives")
OFFERS = stems("let check look help need sorry cannot unable")

TIMES = stems(
    "today tomorrow tonight yesterday week weekend month days monday tuesday wednesday thursday friday saturday sunday"
)
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

STATUSES = _set(
    "shipped dispatched delivered transit way processing preparing packed pending delayed cancelled canceled refunded "
    "returned approved denied rejected declined active inactive suspended expired closed resolved completed confirmed "
    "paid overdue hold backordered"
)
