"""Speech to text and text to speech: local models with no key, or a livekit-agents plugin."""
