"""The bundled list for English news. The head of news.txt describes its layout."""

import math
import re
from collections.abc import Iterator
from importlib.resources import files

from tonewatch.scoring.words.grammar import Entry, Role
from tonewatch.scoring.words.inflections import noun_forms, verb_forms
from tonewatch.scoring.words.tokens import Phrase

_STRONGEST = 5


def lemmas() -> Iterator[tuple[str, str, Entry]]:
    """Each item as it is written in the list, with its part of speech and entry."""
    text = re.sub(r"#.*", "", (files(__package__) / "news.txt").read_text("utf-8"))
    for heading, items in re.findall(r"\[(.*)\]([^\[]*)", text):
        part, weight, *role = heading.split()
        entry = Entry(math.nan if weight == "none" else float(weight) / _STRONGEST)
        if role:
            entry = entry._replace(role=Role[role[0].upper()])
        for item in items.split():
            yield item, part, entry


def bundled_entries() -> dict[Phrase, Entry]:
    """A form that is written out wins over a plural, and a plural over a verb's form."""
    verbs = dict[str, Entry]()
    nouns = dict[str, Entry]()
    written = dict[str, Entry]()
    for item, part, entry in lemmas():
        written[item] = entry
        if part == "verbs":
            verb, hyphen, rest = item.partition("-")
            verbs |= {form + hyphen + rest: entry for form in verb_forms(verb)}
        elif part == "nouns":
            rest, hyphen, noun = item.rpartition("-")
            nouns |= {rest + hyphen + form: entry for form in noun_forms(noun)}
    return {tuple(form.encode().split(b"-")): entry for form, entry in (verbs | nouns | written).items()}
