description: The conversations, with every tool stubbed.
tags: [chat]
gate: [response_loop, max_latency]
