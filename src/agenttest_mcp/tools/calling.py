"""Running an operation for an assistant, and asking the user where it needs their approval."""

import json
from dataclasses import replace
from typing import Any

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import (
    CallToolResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
    TextContent,
)
from mcp_types.version import is_version_at_least
from pydantic import BaseModel, Field

from agenttest_runtime.errors import AgentTestError
from agenttest_runtime.safety.approvals import ApprovalNeeded
from agenttest_sdk.client import AsyncAgentTest
from agenttest_sdk.operation import Operation
from agenttest_sdk.surface import ASSISTANT, asked_by

_DECLINED = "The user did not approve this, so nothing was started."
_STATELESS = "2026-07-28"


class Approval(BaseModel):
    approve: bool = Field(description="Go ahead with this.")


async def call(
    client: AsyncAgentTest, operation: Operation[..., Any], arguments: dict[str, Any], context: Context[Any, Any]
) -> CallToolResult | InputRequiredResult:
    approved = None
    if isinstance(answer := (context.input_responses or {}).get("approval"), ElicitResult):
        if answer.action != "accept" or (answer.content or {}).get("approve") is not True:
            raise ToolError(_DECLINED)
        approved = context.request_state
    while True:
        try:
            with asked_by(replace(ASSISTANT, approved=approved, progress=context.report_progress)):
                result = await operation.run(client, arguments)
            break
        except ApprovalNeeded as needed:
            if not _can_ask(context):
                raise ToolError(str(needed)) from None
            if is_version_at_least(context.protocol_version or "", _STATELESS):
                form = ElicitRequestFormParams(message=needed.plan, requested_schema=Approval.model_json_schema())
                return InputRequiredResult(
                    input_requests={"approval": ElicitRequest(params=form)}, request_state=needed.key
                )
            reply = await context.elicit(needed.plan, Approval)
            if reply.action != "accept" or not reply.data.approve:
                raise ToolError(_DECLINED) from None
            approved = needed.key
        except AgentTestError as error:
            raise ToolError(client.runtime.secrets.mask(str(error))) from None
    data = client.runtime.secrets.mask_json(result.model_dump(mode="json", exclude_none=True))
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=data)


def _can_ask(context: Context[Any, Any]) -> bool:
    asking = context.client_capabilities.elicitation if context.client_capabilities else None
    return asking is not None and (asking.form is not None or asking.url is None)
