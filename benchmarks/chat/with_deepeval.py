"""The same work in DeepEval, in its own environment: python with_deepeval.py URL scripted|simulated TESTS [AT_ONCE]"""

import sys

import aiohttp
from deepeval.dataset import ConversationalGolden
from deepeval.models import LocalModel
from deepeval.simulator import ConversationSimulator, SimulationNode
from deepeval.simulator.controller import proceed
from deepeval.test_case import Turn

url, kind, tests, *at_once = sys.argv[1:]
limit = {"max_concurrent": int(at_once[0])} if at_once else {}
sessions = []


async def agent(input, thread_id):
    if not sessions:
        sessions.append(aiohttp.ClientSession())
    async with sessions[0].post(f"{url}/chat", json={"message": input, "conversation_id": thread_id}) as response:
        return Turn(role="assistant", content=(await response.json())["reply"])


model = LocalModel(model="m", base_url=f"{url}/v1", api_key="none")
goldens = [ConversationalGolden(scenario=f"Order {n}", expected_outcome="It is found.") for n in range(int(tests))]
script = {
    "simulation_graph": SimulationNode(lambda turns: f"Line {len(turns)}"),
    "stopping_controller": lambda: proceed(),
}
simulator = ConversationSimulator(agent, simulator_model=model, **limit, **(script if kind == "scripted" else {}))
cases = simulator.simulate(goldens, max_user_simulations=5)
assert all(len(case.turns) == 10 and "Certainly" in case.turns[-1].content for case in cases)
if kind == "simulated":
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig
    from deepeval.metrics import ConversationalGEval
    from deepeval.test_case import MultiTurnParams

    polite = ConversationalGEval(
        name="Polite",
        evaluation_params=[MultiTurnParams.CONTENT],
        evaluation_steps=["Check that the agent is polite."],
        model=model,
    )
    assert all(result.success for result in evaluate(cases, [polite], async_config=AsyncConfig(**limit)).test_results)
