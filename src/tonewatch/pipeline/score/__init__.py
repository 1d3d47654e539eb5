"""Scoring a store's articles."""
