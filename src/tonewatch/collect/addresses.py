"""Web addresses: which are local, which are the same page, and which site they belong to."""

import ipaddress
import re
from urllib.parse import urlsplit

import polars as pl

from tonewatch.collect.credentials import without_password as without_password

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_TRACKING = (
    r"(?:utm|at|ns|mc|pk|mtm|wt|itm)[_.][^=&]*|fbclid|gclid|msclkid|igshid|cmp|cmpid|ocid|oc|ref|ref_src|referrer|src|"
    r"source|mod|smid|smtyp|partner|emc|ito|xtor|maca|rss|feed|feedtype|feedname|track|traffic_source|taid|guccounter|"
    r"ncid|ftag|\.tsrc|_ga|__source"
)
# Hosts that many publishers share, so that they identify none.
_SHARED_HOSTS = ("feedburner.com", "github.com", "medium.com", "reddit.com", "t.me", "youtube.com", "news.google.com")


def host_of(url: str | None) -> str:
    try:
        return (urlsplit(url or "").hostname or "").rstrip(".")
    except ValueError:
        return ""


def is_public_ip(text: str) -> bool:
    """Raises ValueError for a name."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):  # an IPv4 address may hide inside
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast


def is_plainly_local(host: str) -> bool:
    """Whether anyone who writes this host knows that it is not on the internet."""
    try:
        return not is_public_ip(host)
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)


def site_of(url: str | None) -> str | None:
    """The host that stands for a publisher, or None if this one says nothing about who publishes."""
    host = re.sub(r"^(?:(?:www\d?|feeds?|rss|m|amp|edition)\.)+(?=.+\.)", "", host_of(url))
    is_name = "." in host and not host[-1].isdigit()
    return host if is_name and host not in _SHARED_HOSTS else None


def same_page(url: pl.Expr) -> pl.Expr:
    """A link or id without its scheme, `www.`, fragment, tracking parameters and final slash."""
    url = url.str.replace(r"(?i)^https?://(www\.)?([^#]*).*", "$2")
    query = url.str.extract(r"\?(.*)").str.split("&")
    kept = query.list.filter(~pl.element().str.contains(f"(?i)^(?:{_TRACKING})(?:=|$)|^$")).list.sort().list.join("&")
    path = url.str.replace(r"/*(\?.*)?$", "")
    return pl.concat_str(path, kept.replace("", None), separator="?", ignore_nulls=True).replace("", None)
