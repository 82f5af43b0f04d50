description: Those that can run on the clinic's own systems.
tags: [live]
gate: [response_loop, max_latency]
