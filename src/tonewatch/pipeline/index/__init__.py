"""Fitting a store's series."""
