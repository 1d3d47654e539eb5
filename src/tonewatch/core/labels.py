"""The words in which people, models and word lists label tone."""

LABEL_SIGNS = {"positive": 1, "pos": 1, "neutral": 0, "neu": 0, "negative": -1, "neg": -1}
