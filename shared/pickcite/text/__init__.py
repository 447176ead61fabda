"""Sentences, terms, passages, embeddings and search, for every package above."""
