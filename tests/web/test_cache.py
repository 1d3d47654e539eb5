import threading

import pytest

from tonewatch import StoreError
from tonewatch.web import cache


def value(store, version, compute, key="page"):
    return store.get(key, version, compute).outcome.result()


def test_a_result_lasts_until_the_store_changes_and_is_shown_while_its_successor_is_made(monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.01)
    store, released, calls = cache.Cache(), threading.Event(), []

    def slow():
        calls.append(released.wait(10))
        return "new"

    assert [value(store, 1, lambda: "old"), value(store, 1, slow), value(store, 2, slow), value(store, 3, slow)] == [
        "old"
    ] * 4
    joined = store.get("page", 3, slow, afresh=True)
    released.set()
    assert (joined.outcome.result(), joined.version, calls) == ("new", 2, [True])


def test_a_passing_failure_is_not_kept_and_old_keys_go():
    def fail():
        raise StoreError("locked")

    store = cache.Cache()
    with pytest.raises(StoreError):
        value(store, 1, fail)
    assert value(store, 1, lambda: "first") == "first"
    for key in range(cache.CAPACITY):
        value(store, 1, str, key)
    assert value(store, 1, lambda: "again") == "again"
