"""Tone from a list of weighted words, with no model."""
