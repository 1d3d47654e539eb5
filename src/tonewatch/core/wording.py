"""When two headlines are one piece of writing."""

import polars as pl

from tonewatch.core.text import UNSPACED, searchable

# A post's opening says enough.
_LONGEST = 400
_AGENCIES = (
    "reuters|bloomberg|afp|ap|associated press|dpa|efe|ansa|pti|upi|xinhua|wsj|ft|cnn|cnbc|bbc|npr|axios|politico"
)
_MASTHEADS = "times|post|news|journal|herald|tribune|gazette|daily|courier|chronicle|telegraph|guardian|ledger|wire"
_LEADING_TAG = r"^(?:(?:update|wrapup) ?\d+|rpt|refile|corrected|exclusive|breaking|watch|video) ?[-:\u2013\u2014] ?"
_TRAILING_CREDIT = (
    rf" \((?:{_AGENCIES})\)$"
    r"| \| [^|]{1,40}$"
    rf"| [-\u2013\u2014] (?:{_AGENCIES}|(?:\S+ ){{1,3}}(?:{_MASTHEADS})|\w+\.(?:com|org|net|co\.uk))$"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# Each is matched between spaces.
_SAME_WORDS = {f" {word} ": f" {number} " for number, word in enumerate(_NUMBER_WORDS)} | {
    " a ": "",
    " an ": "",
    " the ": "",
    " percent ": "",
    " pct ": "",
}
# Marks that change a number's meaning, and would otherwise be lost with the punctuation.
_NUMBER_MARKS = {
    r"(\d),(\d{3})\b": "$1$2",
    r"(\d)[.,](\d)": "$1 point $2",
    r"(^|[\s(])[-\u2212]([$€£]?\d)": "$1 minus $2",
    r"\+([$€£]?\d)": " plus $1",
    r"\$": " usd ",
    "€": " eur ",
    "£": " gbp ",
}
# Shorter texts, such as "Great product", repeat by chance. Without spaces, a word takes about two characters.
_LONG_ENOUGH = rf"^(?:[{UNSPACED}] ){{5}}|[^{UNSPACED} ]+ \S+ \S|\S \S+ [^{UNSPACED} ]"


def wording(title: pl.Expr, outlet: pl.Expr) -> pl.Expr:
    """A key that is equal for copies of one headline, and null for a text too short to tell.

    Case, punctuation, articles, the spelling of small numbers and the credit to an outlet or agency do not count.
    Every other word does, and so do a number's sign and decimal point.
    """
    text = title.str.head(_LONGEST).str.to_lowercase()
    text = text.str.strip_suffix(" - " + outlet.fill_null("").str.to_lowercase())
    text = text.str.replace(_LEADING_TAG, "").str.replace(_TRAILING_CREDIT, "")
    for pattern, replacement in _NUMBER_MARKS.items():
        text = text.str.replace_all(pattern, replacement)
    words = searchable(text.str.replace_all("['\u2019]", ""))
    # Each word has its own two spaces, so that neighbours can both match, and a dropped word leaves no trace.
    spaced = " " + words.str.replace_all(" ", "  ", literal=True) + " "
    same = spaced.str.replace_many(_SAME_WORDS)
    return pl.when(words.str.contains(_LONG_ENOUGH)).then(same.hash())
