"""What a request waits for, and when a result is made again."""

import threading
import time

import pytest

import tonewatch
from tonewatch.core.budget import Budget
from tonewatch.core.progress import Progress
from tonewatch.web import access, cache
from tonewatch.web.access import Pending, SharedStore, StoreAccess


@pytest.fixture
def shared():
    tonewatch.Monitor().close()
    store = SharedStore({})
    yield store
    store.close()


def page(shared, seconds=5, **options):
    return StoreAccess(shared, Budget(seconds), **options)


def test_a_page_waits_only_a_moment_and_has_the_last_result_while_the_next_is_made(shared):
    released = threading.Event()
    calls = []

    def slow(_):
        calls.append(released.wait(10))
        return len(calls)

    first = page(shared, 0)
    with pytest.raises(Pending):
        first.read("key", slow)
    assert first.is_working
    released.set()
    assert [page(shared).read("key", slow), page(shared).read("key", slow)] == [1, 1]

    released.clear()
    shared.monitor().save_query(tonewatch.Query("anything"))
    meanwhile = page(shared, 0)
    assert (meanwhile.read("key", slow), meanwhile.current) == (1, False)
    threading.Timer(0.05, released.set).start()
    script = StoreAccess(shared, Budget(None))
    assert (script.read("key", slow), script.current) == (2, True)


def test_unfinished_work_goes_on_in_longer_rounds_until_it_gets_nowhere(shared):
    rounds = []

    def never_done(_, budget, progress):
        rounds.append(budget.seconds)
        progress(Progress(1, 5, None))

    visits = [page(shared) for _ in range(6)]
    for visit in visits:
        visit.work("key", never_done)
    assert rounds == [10, 20, 40, 80]
    assert str(visits[0].progress) == "Scored 1 of 5 articles"
    assert visits[-1].unfinished and not visits[-1].is_working


def test_pages_rest_while_the_store_keeps_changing_but_a_script_does_not(shared):
    calls = []

    def count(monitor):
        calls.append(time.sleep(0.3))
        return len(monitor.queries())

    for number in range(6):
        shared.monitor().save_query(tonewatch.Query(f"name{number}"))
        last = page(shared)
        last.read("key", count)
    assert len(calls) < 4 and not last.current
    assert StoreAccess(shared, Budget(None)).read("key", count) == 6


def test_a_passing_failure_is_tried_again_and_old_keys_go(shared, monkeypatch):
    def fail(_):
        raise tonewatch.StoreError("locked")

    with pytest.raises(tonewatch.StoreError):
        page(shared).read("key", fail)
    monkeypatch.setattr(access, "FAILURE_LIFE_SECONDS", 0)
    assert page(shared).read("key", lambda _: "first") == "first"
    monkeypatch.setattr(cache, "CAPACITY", 2)
    for key in range(2):
        page(shared).read(key, str)
    assert page(shared).read("key", lambda _: "again") == "again"
