"""A LiveKit receptionist that hands the caller to billing. No room, server or audio is needed to test it.

export ANTHROPIC_API_KEY=...    # or set [models] agent in agenttest.toml
agenttest run bank
"""

from livekit.agents import Agent, function_tool


class Billing(Agent):
    def __init__(self) -> None:
        super().__init__(instructions="You take card payments. Say whether the payment went through.")

    async def on_enter(self) -> None:
        self.session.say("Billing here. How much would you like to pay?")

    @function_tool
    async def charge_card(self, dollars: float) -> dict[str, str]:
        """Charge the caller's card on file."""
        raise RuntimeError("This would move real money. In a test, its stub answers instead.")


class Reception(Agent):
    def __init__(self) -> None:
        super().__init__(instructions="You greet callers, and transfer anyone who wants to pay a bill to billing.")

    async def on_enter(self) -> None:
        self.session.say("Harbour Bank, how can I help?")

    @function_tool
    async def transfer_to_billing(self) -> Billing:
        """Transfer the caller to billing."""
        return Billing()
