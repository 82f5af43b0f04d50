metrics:
  time_to_first_word: on
  max_latency: on
  dead_air: on
  interruption_yield: on
  false_yield: on
  ai_interrupts: {use: on, max: 0}
  signal_to_noise: on
  response_loop: on
