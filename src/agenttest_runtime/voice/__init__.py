"""The one voice layer above the audio lines: it speaks, listens, takes turns and records."""
