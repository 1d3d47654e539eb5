"""Which newsroom a feed belongs to."""

import html
import re
from dataclasses import dataclass, field

from tonewatch.tables.columns import name_key

_SECTION_WORDS = frozenset(
    [
        "all",
        "and",
        "articles",
        "atom",
        "blog",
        "breaking",
        "business",
        "economy",
        "feed",
        "feeds",
        "finance",
        "front",
        "headlines",
        "home",
        "homepage",
        "international",
        "latest",
        "main",
        "markets",
        "news",
        "page",
        "politics",
        "posts",
        "rss",
        "science",
        "sport",
        "sports",
        "stories",
        "tech",
        "technology",
        "top",
        "uk",
        "us",
        "world",
    ]
)


def newsroom_name(feed_title: str | None, site: str | None) -> str | None:
    """The part of a title such as "World news | The Courier" that names the newsroom and not the section."""
    parts = re.split(
        r"\s[-|>:/\u2013\u2014\u00b7\u00bb]+\s|:\s", " ".join(html.unescape(feed_title or "")[:300].split())
    )
    names = [part for part in parts if set(re.findall(r"\w+", part.casefold().replace(".", ""))) - _SECTION_WORDS]
    labels = [label for label in (site or "").split(".")[:-1] if len(label) > 2 and label not in _SECTION_WORDS]

    def resembles_site(name: str) -> bool:
        key, initials = name_key(name), "".join(word[0] for word in name.casefold().removeprefix("the ").split())
        return any(label in key or key in label or label == initials for label in labels)

    return next(filter(resembles_site, names), names[0] if names else None)


def alias_key(name: str) -> str:
    return name_key(name.casefold().removeprefix("the ")) or name


@dataclass
class Newsrooms:
    """Sites and spellings, each mapped to an outlet's one name. `learnt` holds the entries that are not stored yet."""

    aliases: dict[str, str]
    learnt: dict[str, str] = field(default_factory=dict)

    def resolve(self, name: str, site: str | None, chosen: bool) -> str:
        """A name that the user chose settles it, then a known site, then the name. A new site is noted."""
        keys = [alias_key(alias) for alias in (site, name) if alias]
        if chosen and keys[0] in self.aliases:
            del keys[:-1]
        outlet = next((self.aliases[key] for key in keys if key in self.aliases), name)
        # A new name on a known site is only a section's, and another newsroom may use it too.
        for key in keys if keys[0] not in self.aliases else ():
            if key not in self.aliases:
                self.aliases[key] = self.learnt[key] = outlet
        return outlet
