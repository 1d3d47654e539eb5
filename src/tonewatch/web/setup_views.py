"""The views of what is set up. Their forms are answered by `actions.py`."""

from contextlib import suppress

import polars as pl
from fastapi import APIRouter, Request

from tonewatch.collect.addresses import host_of
from tonewatch.core.errors import NoStoreError
from tonewatch.scoring.questions import READY_MADE_TOPICS
from tonewatch.settings import Settings, load_settings, overriding
from tonewatch.web import public
from tonewatch.web.access import Access, Pending, StoreAccess
from tonewatch.web.actions import query_of
from tonewatch.web.pages import Page, view

router = APIRouter()


def _settings(access: StoreAccess) -> Settings:
    """Things can be set up before there is a store."""
    with suppress(NoStoreError):
        return access.monitor.settings
    return load_settings(access.store.flags)


@view(router, "/sources", "sources")
def sources(access: Access) -> Page:
    """Each source's health."""
    page = Page()
    with suppress(NoStoreError):
        health = access.monitor.sources.health()
        page.tables["sources"] = public.health(health) if access.store.is_public else health
    return page


@view(router, "/names", "names", "preview")
def names(access: Access, request: Request) -> Page:
    """The tracked names. With `name`, and `terms` and `exclude` a line each, what such a name would match."""
    page = Page(context={"previewed": None})
    with suppress(NoStoreError, Pending):
        page.tables["names"] = pl.DataFrame(
            vars(query) | {"terms": "\n".join(query.terms), "exclude": "\n".join(query.exclude)}
            for query in access.monitor.queries()
        )
        if "name" in request.query_params:
            query = query_of(request.query_params)
            page.tables["preview"] = access.read(("preview", query), lambda monitor: monitor.matches(query))
            page.context["previewed"] = query
    return page


@view(router, "/topics", "topics")
def topics(access: Access) -> Page:
    """The topics, and the description by which a model finds each."""
    settings = _settings(access)
    from_file = settings.topic_model == READY_MADE_TOPICS
    described = dict.fromkeys(access.monitor.topics()) if from_file else settings.asked_topics
    table = pl.DataFrame(list(described.items()), {"topic": pl.String, "description": pl.String}, orient="row")
    origin = "a file's ready-made scores" if from_file else overriding("topics", access.store.flags)
    return Page({"topics": table}, {"origin": origin})


@view(router, "/groups", "groups")
def groups(access: Access) -> Page:
    """The groups of outlets, a row for each member."""
    defined = _settings(access).groups
    members = [(name, outlet) for name, outlets in defined.items() for outlet in outlets]
    outlets = []
    with suppress(NoStoreError):
        outlets = access.read("outlet names", lambda monitor: monitor.sources.outlets())
    stored = {outlet.lower() for outlet in outlets}
    outlets = outlets + list(dict.fromkeys(outlet for _, outlet in members if outlet.lower() not in stored))
    table = pl.DataFrame(members, {"group": pl.String, "outlet": pl.String}, orient="row")
    context = {"defined": defined, "outlets": outlets, "origin": overriding("groups", access.store.flags)}
    return Page({"groups": table}, context)


@view(router, "/webhook", "webhook")
def webhook(access: Access, request: Request) -> Page:
    """The host to which alerts are posted, for those who may change it. The rest of its address is a secret."""
    url = _settings(access).webhook
    is_told = url is not None and request.app.state.guard.why_no_changes(request) is None
    hosts = [host_of(url.get_secret_value())] if url and is_told else []
    table = pl.DataFrame({"host": pl.Series(hosts, dtype=pl.String)})
    return Page({"webhook": table}, {"origin": overriding("webhook", access.store.flags)})
