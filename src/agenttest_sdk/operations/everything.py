"""Every group of operations, as one class."""

from agenttest_sdk.operations.agents import AgentOperations
from agenttest_sdk.operations.analysis import AnalysisOperations
from agenttest_sdk.operations.authoring import AuthoringOperations
from agenttest_sdk.operations.calls import CallOperations
from agenttest_sdk.operations.definitions import DefinitionOperations
from agenttest_sdk.operations.doctor import DoctorOperations
from agenttest_sdk.operations.importing import ImportOperations
from agenttest_sdk.operations.metrics import MetricOperations
from agenttest_sdk.operations.perf import PerfOperations
from agenttest_sdk.operations.reports import ReportOperations
from agenttest_sdk.operations.runs import RunOperations
from agenttest_sdk.operations.setup import SetupOperations
from agenttest_sdk.operations.suggestions import SuggestionOperations
from agenttest_sdk.operations.talk import TalkOperations
from agenttest_sdk.operations.team import TeamOperations
from agenttest_sdk.operations.tests import TestOperations
from agenttest_sdk.operations.validation import ValidationOperations
from agenttest_sdk.operations.voice import VoiceOperations


class AllOperations(
    AgentOperations,
    TestOperations,
    DefinitionOperations,
    CallOperations,
    SetupOperations,
    VoiceOperations,
    AnalysisOperations,
    MetricOperations,
    ImportOperations,
    AuthoringOperations,
    ValidationOperations,
    PerfOperations,
    ReportOperations,
    TeamOperations,
    SuggestionOperations,
    TalkOperations,
    DoctorOperations,
    RunOperations,
):
    """`RunOperations` comes last, so that any other group can build on it."""
