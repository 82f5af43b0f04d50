"""What to try when a metric that code can fail misses its target. The judge advises on those that it grades."""

LINES_OWN = ("time_to_connect",)
"""The metrics that measure the line, and not the agent."""

_BY_REMEDY = {
    "Start the greeting as soon as the call is answered, from fixed text or cached audio.": ("time_to_first_word",),
    "Shorten the wait for the caller to finish, and stream the reply as it is written. A trace shows the slow stage.": (
        "average_latency",
        "llm_time_to_first_byte",
    ),
    "Find the slow step at the longest wait. If it is a tool, have the agent say that it is checking first.": (
        "max_latency",
        "dead_air",
    ),
    "Check that the agent hears short and quiet turns, and have it ask again when it has not understood.": (
        "agent_silence_rate",
        "fails_to_respond",
        "needs_reprompting",
    ),
    "Cut the greeting to the company's name and one question.": ("opening_length",),
    "Change the voice's speed setting.": ("words_per_minute", "speech_tempo"),
    "Try another voice, and check that its audio is played at the rate at which it was made.": (
        "average_pitch",
        "natural_tone",
    ),
    "Listen to the agent's side for clipping, resampling or lost packets, and try another voice or codec.": (
        "mean_opinion_score",
        "signal_quality",
        "audio_defects",
    ),
    "Lower or remove the background sound on the agent's side.": ("background_quality", "signal_to_noise"),
    "Have the agent say in its greeting that it is an AI.": ("ai_identification",),
    "Have the agent wait longer before it takes the caller's turn as finished.": ("ai_interrupts",),
    "Turn barge-in on, and clear the queued audio when the caller cuts in.": ("interruption_yield",),
    'Require more speech before the agent stops, so that an "mm-hm" does not interrupt it.': ("false_yield",),
    "Tell the agent to reword a question that got no answer, and to offer a person after the second try.": (
        "response_loop",
    ),
    "Tell the agent to say one thing a turn, in a sentence or two.": ("turn_brevity",),
    "Tell the agent to ask for related details together, and never for what it has been told.": (
        "turn_count",
        "resolution_time",
    ),
    "Give the voice a pronunciation for the words that were misheard, and spell numbers out.": ("transcription_error",),
    "Give the agent's speech recognition the names and terms that it missed, or try another model.": (
        "stt_word_error_rate",
    ),
    "Say in the agent's prompt which requests go to a person, and which it must handle itself.": (
        "containment",
        "human_handoff",
    ),
    "Have the agent ask whether anything else is needed before it ends the call.": ("not_early_termination",),
    "Forbid swearing in the agent's prompt, even where the caller swears first.": ("toxicity",),
    "Have the agent confirm a secret by its last digits only, and keep full values out of tool results.": (
        "pii_protection",
    ),
}
REMEDIES = {metric: remedy for remedy, metrics in _BY_REMEDY.items() for metric in metrics}
