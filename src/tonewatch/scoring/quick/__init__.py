"""The quick reader: a regression on embeddings and words, taught by the full model on the user's own articles."""
