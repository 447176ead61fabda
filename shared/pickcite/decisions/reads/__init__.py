"""From questions about a state to their probabilities."""
