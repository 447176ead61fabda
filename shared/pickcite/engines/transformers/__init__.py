"""Hugging Face transformers in this process, for machines that vLLM has no wheel for."""
