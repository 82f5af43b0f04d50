"""Lines that go through LiveKit: SIP out, SIP in, and rooms."""
