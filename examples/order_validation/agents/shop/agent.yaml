connections:
  local: {type: http, url: "http://127.0.0.1:8000/chat"}
