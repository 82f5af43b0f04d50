connections:
  code:
    type: livekit_agent
    agent: bank:Reception
    handoffs: {transfer_to_billing: bank:Billing}
