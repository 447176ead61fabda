"""vLLM over HTTP: a server, a router in front of replicas, or a render service."""
