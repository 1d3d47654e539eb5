"""The language of queries: phrases, joined by AND, OR and NOT, with brackets. `=` asks for exact case."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import NoReturn

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.core.text import has_any_term, spellings

MAX_DEPTH = 20
_OPERATORS = ("AND", "OR", "NOT")
_TOKEN = r'[()]|=?"[^"]*"\*?|[^\s()"]+|"'
_CURLY_QUOTES = str.maketrans("\u201c\u201d", '""')
# Other search engines' syntax. Read as punctuation, it would quietly find nothing, or the wrong news.
_FOREIGN_SYNTAX = {
    r"\*(?=.*\w)|(?<=\w)\?(?=\w)": "has a wildcard, where only a phrase's last word may end in *",
    r"\||&&": "has a sign where OR or AND should be",
    r"(?<!\S)[-+](?=[^\W\d])": "has a sign where NOT or AND should be",
    r"(?<=\w\s)(?:NEAR(?:/\d+)?|[Ww]/\d+)(?=\s)": "asks for words near each other, where AND is the closest",
    r"(?<!\S)(?:title|intitle|headline|body|site|source):(?=\w)": "names a field",
    r"(?<=\s)=(?=\w)": "has = within a phrase, where it goes before the whole phrase",
}
_NOT_WORD = r"[^\p{L}\p{N}]"


@dataclass(frozen=True)
class Phrase:
    text: str
    exact: bool = False


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Expression", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Expression", ...]


@dataclass(frozen=True)
class Not:
    part: "Expression"


Expression = Phrase | AllOf | AnyOf | Not


def parse(text: str) -> Expression:
    """NOT binds tightest, then AND, then OR. Words with no operator between them are one phrase."""
    parser = _Parser(text)
    expression = parser.alternatives(depth=0)
    if parser.tokens:
        parser.fail(
            "has a bracket that closes nothing" if parser.peek() == ")" else "needs AND, OR or NOT between its parts"
        )
    return expression


def taken_literally(text: str) -> str:
    """The same query, with quotation marks around each phrase that would be refused as another syntax."""
    pieces = []
    for is_word, tokens in groupby(_tokens(text), _is_word):
        written = " ".join(tokens)
        if is_word and _foreign_syntax(written):
            written = f'="{written[1:]}"' if written.startswith("=") else f'"{written}"'
        pieces.append(written)
    quoted = " ".join(pieces)
    return text if _tokens(quoted) == _tokens(text) else quoted


def _tokens(text: str) -> list[str]:
    return re.findall(_TOKEN, text.translate(_CURLY_QUOTES))


def _is_word(token: str | None) -> bool:
    return token is not None and token not in ("(", ")", *_OPERATORS) and '"' not in token


def _foreign_syntax(phrase: str) -> str | None:
    if '"' in phrase:
        return None
    return next((problem for syntax, problem in _FOREIGN_SYNTAX.items() if re.search(syntax, phrase)), None)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _tokens(text)[::-1]

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"The query {self.text!r} {problem}. Put a phrase in double quotes to take it literally.")

    def peek(self) -> str | None:
        return self.tokens[-1] if self.tokens else None

    def take(self, token: str) -> bool:
        found = self.peek() == token
        if found:
            self.tokens.pop()
        return found

    def alternatives(self, depth: int) -> Expression:
        parts = [self.requirements(depth)]
        while self.take("OR"):
            parts.append(self.requirements(depth))
        return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))

    def requirements(self, depth: int) -> Expression:
        parts = [self.operand(depth)]
        while self.take("AND") or self.peek() == "NOT":
            parts.append(self.operand(depth))
        return parts[0] if len(parts) == 1 else AllOf(tuple(parts))

    def operand(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            self.fail(f"is nested over {MAX_DEPTH} deep")
        if self.take("NOT"):
            return Not(self.operand(depth + 1))
        if self.take("("):
            inside = self.alternatives(depth + 1)
            if not self.take(")"):
                self.fail("has a bracket that is not closed, or parts without AND, OR or NOT between them")
            return inside
        return self.phrase()

    def phrase(self) -> Phrase:
        token = self.peek()
        if token is None or token == ")" or token in _OPERATORS:
            self.fail(f"lacks a word before {token}" if token else "ends where a word should come")
        if token == '"':
            self.fail("has a quotation mark that is not closed")
        words = [self.tokens.pop()]
        while '"' not in token and _is_word(self.peek()):
            words.append(self.tokens.pop())
        written = " ".join(words)
        phrase = Phrase(written.removeprefix("=").replace('"', "").strip(), exact=written.startswith("="))
        if not spellings(phrase.text):
            self.fail(f"has the term {written!r}, without a letter or digit")
        if problem := _foreign_syntax(written):
            self.fail(problem)
        return phrase


def subjects(expression: Expression) -> list[str]:
    """The phrases that name what is searched for. Of those joined by AND, the first does, and the rest qualify it."""
    match expression:
        case AllOf(parts):
            return next(filter(None, map(subjects, parts)), [])
        case AnyOf(parts):
            return [subject for part in parts for subject in subjects(part)]
        case Not():
            return []
        case Phrase(phrase):
            return [phrase]


def holds(expression: Expression, text: pl.Expr, words: pl.Expr) -> pl.Expr:
    """Whether a text matches. `words` is the same text, `searchable`."""
    match expression:
        case AllOf(parts):
            return pl.all_horizontal(holds(part, text, words) for part in parts)
        case AnyOf(parts):
            return pl.any_horizontal(holds(part, text, words) for part in parts)
        case Not(part):
            return ~holds(part, text, words)
        case Phrase(phrase, exact):
            found = has_any_term(words, [phrase])
            if exact:
                return found & _is_written(text, phrase, "")
            if re.search(r"\w[+#]", phrase):  # Disney+ is not Disney, nor C# C
                return found & _is_written(text, phrase, "(?i)")
            return found


def _is_written(text: pl.Expr, phrase: str, flags: str) -> pl.Expr:
    literal = pl.escape_regex(" ".join(phrase.removesuffix("*").split())).replace("'", "['\u2019]")
    ending = "" if phrase.endswith("*") else f"(?:$|{_NOT_WORD})"
    return text.str.contains(f"{flags}(?:^|{_NOT_WORD}){literal}{ending}").fill_null(False)


def required(expression: Expression, of_phrase: Callable[[str], str], both: str, either: str) -> str | None:
    """A condition that every match meets, in the syntax of a full-text index. None if it needs no word at all."""
    match expression:
        case Phrase(phrase):
            return of_phrase(phrase)
        case Not():
            return None
        case AllOf(parts):
            conditions = [condition for part in parts if (condition := required(part, of_phrase, both, either))]
            return f"({both.join(conditions)})" if conditions else None
        case AnyOf(parts):
            alternatives = [required(part, of_phrase, both, either) for part in parts]
            return None if None in alternatives else f"({either.join(filter(None, alternatives))})"


def wanted_phrases(expression: Expression) -> list[str]:
    """What a match may be found by, which is what the query is about."""
    match expression:
        case Phrase(phrase):
            return [phrase]
        case Not():
            return []
        case AllOf(parts) | AnyOf(parts):
            return [phrase for part in parts for phrase in wanted_phrases(part)]
