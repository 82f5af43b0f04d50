"""What a load test holds, measures and costs."""
