"""Token ids without weights: rendered here, by a render service, or estimated."""

from pickcite.tokens.producer import TokenProducer

__all__ = ["TokenProducer"]
