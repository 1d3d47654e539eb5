"""The stages behind `Monitor`, where the store meets computation."""
