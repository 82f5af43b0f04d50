"""A vendor's API on loopback. It answers only the requests that its description allows, and refuses in its shape."""

import re
import time
from base64 import b64decode, b64encode
from datetime import datetime

from starlette.responses import JSONResponse


class Refusal(Exception):
    """Its arguments are a status and a message."""


def text(value):
    return isinstance(value, str)


def moment(value):
    return datetime.fromisoformat(value).tzinfo is not None


def whole(least=0, most=2**63):
    return lambda value: least <= int(str(value)) <= most


def one_of(*allowed):
    return lambda value: value in allowed


def answers(operation, rules=None, /, **more_rules):
    """Marks the method for an operation such as `GET /call/{id}`, with a rule for each parameter that it takes.

    The method is given the parameters, from the query or from a POST's body, and then the parts of the path.
    """
    verb, template = operation.split()
    pattern = re.sub(r"{\w+}", "([^/]+)", template)

    def mark(method):
        method.operation = verb, pattern, (rules or {}) | more_rules
        return method

    return mark


def cursor_at(position):
    """Opaque, and with characters that a URL must escape."""
    return b64encode(b"\xfb\xff" + str(position).encode()).decode()


def position_of(cursor):
    try:
        return int(b64decode(cursor, validate=True)[2:]) if cursor else 0
    except ValueError:
        raise Refusal(400, "The cursor is not valid.") from None


class VendorServer:
    """`faults` are answers, or None for the usual one, that come before the usual ones."""

    invalid = 400
    """The status for a parameter that breaks the description."""

    def __init__(self):
        self.requests, self.faults = [], []
        self.request = None
        self.turned_away, self._limited_until = 0, 0

    def error_body(self, status, message):
        raise NotImplementedError

    def admit(self, headers):
        """Raise `Refusal` unless the request may be answered."""
        raise NotImplementedError

    def error(self, status, message, **headers):
        named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        return JSONResponse(self.error_body(status, message), status, named)

    def rate_limited(self, until):
        return self.error(429, "Too many requests.")

    def limit_for(self, seconds):
        """Turn away every request for this long, and count them."""
        self._limited_until = time.time() + seconds

    def handle(self, body, request):
        self.request, path, query = request, request.url.path, dict(request.query_params)
        self.requests.append((path, query))
        try:
            self.admit(request.headers)
            if time.time() < self._limited_until:
                self.turned_away += 1
                return self.rate_limited(self._limited_until)
            if self.faults and (fault := self.faults.pop(0)):
                return fault
            return self.answer(request.method, path, query | (body or {}))
        except Refusal as refusal:
            return self.error(*refusal.args)

    def answer(self, verb, path, asked):
        for name in dir(type(self)):
            its_verb, pattern, rules = getattr(getattr(self, name), "operation", (None, "", {}))
            if verb == its_verb and (found := re.fullmatch(pattern, path)):
                self.check(asked, rules)
                return getattr(self, name)(asked, *found.groups())
        raise Refusal(404, "Not Found")

    def check(self, asked, rules):
        for name, value in asked.items():
            try:
                allowed = rules[name](value)
            except KeyError, TypeError, ValueError:
                allowed = False
            if not allowed:
                raise Refusal(self.invalid, f"The parameter {name} is not valid.")
