connections:
  local:
    type: http
    login:
      url: http://127.0.0.1:8000/login
      encoding: form
      body: {username: tester, password: "{{secret.DESK_PASSWORD}}"}
      extract: {token: $.access_token}
    session:
      url: http://127.0.0.1:8000/sessions
      headers: {Authorization: "Bearer {{token}}"}
      extract: {session: $.id}
      greeting: $.greeting
    url: http://127.0.0.1:8000/sessions/{{session}}/messages
    headers: {Authorization: "Bearer {{token}}"}
    body: {text: "{{message}}"}
    stream: {until: "[DONE]"}
    reply: $.delta
    tool_calls: $.tool_calls
