tools:
  - name: find_gate
    description: Find a flight's gate.
    parameters: {type: object, properties: {flight: {type: string}}, required: [flight]}
connections:
  staging: {type: http, url: "http://127.0.0.1:8000/chat", stub_server: true}
