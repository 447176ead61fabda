"""A classifier: signals about an input, weighed into labels, with or without examples."""
