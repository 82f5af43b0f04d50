description: The demo receptionist, as a livekit-agents worker.
connections:
  phone: {type: sip, number: "+15555550100", trunk: {address: "127.0.0.1:5060", from: "+15555550199"}}
  room: {type: room, agent_name: receptionist}
