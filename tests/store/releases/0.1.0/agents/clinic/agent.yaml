description: A dental clinic's receptionist.
prompt: |
  You are the receptionist of Bright Smiles Dental. You book and cancel visits, and give our hours and prices.
  Before you book or cancel anything, ask for the patient number and look it up.
greeting: Bright Smiles Dental, how can I help?
model: demo:rules
tools:
  - name: find_patient
    description: Look a patient up by their number.
    parameters: {type: object, properties: {number: {type: string}}, required: [number]}
  - name: book
    description: Book a slot, such as "Tue 10:00".
    parameters: {type: object, properties: {slot: {type: string}}, required: [slot]}
  - name: cancel
    description: Cancel the patient's next visit.
  - name: get_price
    description: Get the price of a service.
    parameters: {type: object, properties: {service: {type: string}}, required: [service]}
dispositions: [booked, cancelled, informed]
keypad: {input: true, end_key: "#", max_digits: 8}
connections:
  prompt: {type: prompt}      # agenttest runs the agent, and every tool is stubbed
  deployed:                   # the same receptionist as a web service, with its own tools
    type: http
    url: http://127.0.0.1:41741/chat
    body: {message: "{{message}}", session: "{{conversation_id}}"}
    reply: $.reply
    tool_calls: $.tool_calls
    speaks_first: true
    live_tools: true
