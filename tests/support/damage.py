"""A strategy for a JSON value with one part removed or replaced."""

from copy import deepcopy

from hypothesis import strategies as st

_WRONG = [None, "", "text", 7, -1e300, True, [], [None], {}, {"a": []}]


def _places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from _places(value[key], (*path, key))


@st.composite
def damaged(draw, value):
    *way, last = draw(st.sampled_from(list(_places(value))))
    copy = holder = deepcopy(value)
    for key in way:
        holder = holder[key]
    if draw(st.booleans()):
        del holder[last]
    else:
        holder[last] = deepcopy(draw(st.sampled_from(_WRONG)))
    return copy
