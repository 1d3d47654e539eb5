"""Which newsroom a feed belongs to."""

import html
import re
from dataclasses import dataclass, field

from tonewatch.tables.columns import name_key

_SECTION_WORD = re.compile(
    "all|and|articles|atom|blog|breaking|business|economy|feeds?|finance|front|headlines|home|homepage|international|"
    "latest|main|markets|news|page|politics|posts|rss|science|sports?|stories|tech|technology|top|uk|us|world"
)
_SEPARATOR = re.compile(r"\s[-|>:/\u2013\u2014\u00b7\u00bb]+\s|:\s")


def newsroom_name(feed_title: str | None, site: str | None) -> str | None:
    """The part of a title such as "World news | The Courier" that names the newsroom and not the section."""
    title = " ".join(html.unescape(feed_title or "")[:300].split())
    names = [part for part in _SEPARATOR.split(title) if not _is_section(part)]
    for name in names:
        if site and _resembles(name, site):
            return name
    return names[0] if names else None


def _is_section(name: str) -> bool:
    words = re.findall(r"\w+", name.casefold().replace(".", ""))
    return all(_SECTION_WORD.fullmatch(word) for word in words)


def _resembles(name: str, site: str) -> bool:
    key = name_key(name)
    initials = "".join(word[0] for word in name.casefold().removeprefix("the ").split())
    labels = [label for label in site.split(".")[:-1] if len(label) > 2 and not _SECTION_WORD.fullmatch(label)]
    return any(label in key or key in label or label == initials for label in labels)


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
            keys = keys[-1:]  # the site stays with the outlet that has it
        # A new name on a known site is only a section's, and another newsroom may use it too.
        if keys[0] in self.aliases:
            return self.aliases[keys[0]]
        outlet = self.aliases.get(keys[-1], name)
        for key in keys:
            if key not in self.aliases:
                self.aliases[key] = outlet
                self.learnt[key] = outlet
        return outlet
