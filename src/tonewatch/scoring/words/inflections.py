"""The inflected forms of English verbs and nouns. A form that is not a real word does no harm: it never matches."""

import re

# Past forms that are mostly other words ("bit", "left", "wound") are not given.
_IRREGULAR_VERBS = """beat:beaten bite:bitten bleed:bled blow:blew,blown break:broke,broken bring:brought
    build:built burn:burned,burnt buy:bought catch:caught come:came cut: fall:fell,fallen feel:felt fight:fought
    find:found flee:fled fly:flew,flown forbid:forbade,forbidden forgive:forgave,forgiven freeze:froze,frozen
    get:got give:gave,given go:went,gone grow:grew,grown hit: hold:held hurt: lay:laid lead:led lose:lost make:made
    meet:met mislead:misled outdo:outdid,outdone overcome:overcame overthrow:overthrew,overthrown pay:paid
    rebuild:rebuilt rise:rose,risen run:ran sell:sold set: shake:shook,shaken shine:shone shoot:shot
    shrink:shrank,shrunk sink:sank,sunk slay:slain slide:slid steal:stole,stolen sting:stung strike:struck
    take:took,taken tear:tore,torn throw:threw,thrown weep:wept win:won withdraw:withdrew,withdrawn"""
_PASTS = {verb: pasts for verb, _, pasts in (item.partition(":") for item in _IRREGULAR_VERBS.split())}
_PLURALS = {"crisis": "crises", "gunman": "gunmen", "hero": "heroes", "thief": "thieves", "tornado": "tornadoes"}


def noun_forms(noun: str) -> set[str]:
    return {noun, _PLURALS.get(noun) or _with_s(noun)}


def verb_forms(verb: str) -> set[str]:
    stems = _stems(verb)
    if verb in _PASTS:
        pasts = set(filter(None, _PASTS[verb].split(",")))
    else:
        pasts = {re.sub(r"(?<=[^aeiou])y$", "i", stem) + "ed" for stem in stems}
    if verb.endswith("ie"):
        stems = [verb[:-2] + "y"]
    elif verb.endswith("ee"):
        stems = [verb]
    return {verb, _with_s(verb), *pasts, *(stem + "ing" for stem in stems)}


def _with_s(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search(r"(s|x|z|ch|sh|[^o]o)$", word) else "s")


def _stems(verb: str) -> list[str]:
    """What -ed and -ing are added to."""
    if verb.endswith("ic"):
        return [verb + "k"]
    if not re.search(r"(qu|[^aeiou])[aeiou][^aeiouwxy]$", verb):
        return [verb.removesuffix("e")]
    # One syllable always doubles, which keeps "scrap" from "scraped". In longer verbs it turns on stress and country.
    one_syllable = re.fullmatch(r"[^aeiou]*(qu)?[aeiou].", verb)
    return [verb + verb[-1]] if one_syllable else [verb, verb + verb[-1]]
