"""A store's stories, and how its outlets word them."""
