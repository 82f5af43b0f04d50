"""The accuracy and the cost of the metrics that are computed from audio."""
