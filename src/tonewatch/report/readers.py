"""Who read the articles, in words."""

import polars as pl


def readers_in_words(readers: pl.DataFrame) -> str:
    """From a table of `topic, articles, full_model, quick_reader, tone_agreement, relevance_agreement`."""
    articles = readers["articles"][0]
    read = int((readers["full_model"] + readers["quick_reader"]).to_numpy().min())
    extent = f"all {articles:,}" if read == articles else f"{read:,} of the {articles:,}"
    each = " for each topic" if len(readers) > 1 else ""
    agreements = [
        f"{_span(readers[f'{name}_agreement'], '.2f')} on {name}"
        for name in ("tone", "relevance")
        if readers[f"{name}_agreement"].is_not_null().any()
    ]
    return (
        f"The index rests on {extent} articles. The full model scored {_span(readers['full_model'], ',')} of them"
        f"{each}, and a quick reader that it taught estimated the rest. On articles that the quick reader was not "
        f"taught on, the two correlate {' and '.join(agreements)}. The full model's sample corrects the estimates, "
        "and the bands hold the doubt that remains."
    )


def _span(values: pl.Series, style: str) -> str:
    ordered = values.drop_nulls().sort()
    return " to ".join(dict.fromkeys(format(value, style) for value in (ordered[0], ordered[-1])))
