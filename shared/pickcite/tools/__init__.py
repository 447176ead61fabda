"""Choosing tools and writing calls: one policy for chat, middleware and retrievers."""
