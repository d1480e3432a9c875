"""The wire messages, a publisher and a subscriber."""
