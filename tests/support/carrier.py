"""A connection that dials, for tests of what is fetched from a platform afterwards."""

from agenttest_runtime.connections.base import Abilities, ChatConnection, ConnectionSpec
from tests.support.platform_calls import BOOKED, GREETING

BOOKS = {"type": "calls_tool", "tool": "book", "arguments": {"slot": "Tue 10:00"}, "times": 1}


class Phone(ChatConnection):
    """Stands for a carrier: it hears the agent's words, and none of its tools."""

    hung_up = staticmethod(lambda conversation_id: None)

    async def begin(self):
        self.agent_says(GREETING)

    async def respond(self, step):
        self.agent_says(BOOKED)

    async def finish(self):
        self.hung_up(self.attempt.conversation_id)


class PhoneSpec(ConnectionSpec):
    def abilities(self, case):
        return Abilities(dials=True)

    def connect(self, attempt):
        return Phone(attempt)
