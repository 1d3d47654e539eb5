"""Bringing articles into a store."""
