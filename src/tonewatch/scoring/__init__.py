"""Tone and topics from language models. PyTorch loads only when a model does."""
