"""Learning from labelled examples: a head on embeddings, pooled with the model's reads."""
