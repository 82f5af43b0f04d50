"""From a recording to a scored call. timeline.py and overlaps.py import no audio code, so chat can use them."""
