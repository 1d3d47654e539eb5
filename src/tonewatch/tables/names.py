"""The names that columns go by. Case, spaces and punctuation do not count."""

# Where a table has several names for one role, the one that comes first here is taken.
_NAMES: dict[str, dict[str, str]] = {
    "ProQuest": {"outlet": "pubtitle publication_title", "url": "DocumentURL"},
    "usual": {
        "published": "published published_at published_date publish_date publication_date date_published pub_date "
        "datetime timestamp date_unix date",
        "title": "title headline headlines headline_text",
        "outlet": "outlet publication publisher newspaper source_name media_name",
        "url": "url link web_url",
        "summary": "summary description abstract",
        "body": "body content full_text article_text body_text",
    },
    "Alpha Vantage": {"published": "time_published"},
    "Benzinga": {"summary": "teaser"},
    "Factiva": {
        "published": "publication_datetime PD",
        "clock": "ET",
        "title": "HD",
        "outlet": "SN",
        "summary": "snippet LP",
        "body": "TD",
    },
    "GDELT": {"published": "seendate", "outlet": "SourceCommonName", "url": "DocumentIdentifier"},
    "Google News": {"published": "iso_date"},
    "Guardian": {"published": "webPublicationDate", "title": "webTitle", "url": "webUrl", "summary": "trailText"},
    "LSEG Refinitiv": {"published": "firstCreated versionCreated", "title": "HEADLINE_ALERT_TEXT", "body": "TAKE_TEXT"},
    "Nexis": {"summary": "Hlead"},
    "Polygon": {"published": "published_utc", "url": "article_url"},
    "RavenPack": {"published": "timestamp_utc"},
    "Reddit": {"published": "created_utc"},
    "Yahoo Finance": {"published": "providerPublishTime", "outlet": "provider", "url": "canonicalUrl"},
    "vague": {
        "published": "date_utc datetime_utc published_time publish_time published_on article_date created_at created "
        "time datum fecha",
        "clock": "time",
        "title": "article_title news_title titel titre titulo titolo text message",
        "outlet": "source newsroom channel news_source news_outlet media_outlet media site_name site",
        "body": "text",
    },
}
# Services put an article's fields inside these: `fields.headline` is a headline.
WRAPPERS = ("fields", "attributes", "content", "data", "_source", "article", "node")
# And a field's plain value under these: `headline.main` is a headline too.
VALUE_FIELDS = ("main", "name", "displayName", "title", "rendered", "url", "$date")


def names_of(role: str) -> tuple[str, ...]:
    return tuple(name for roles in _NAMES.values() for name in roles.get(role, "").split())
