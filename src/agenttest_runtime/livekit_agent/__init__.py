"""Running a LiveKit `Agent` in this process, in text."""
