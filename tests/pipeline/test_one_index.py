"""An index is a function of the articles and one stored definition, and of nothing else."""

import itertools
import random
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, cli, from_outlets, scored
from tonewatch import Monitor, SourceOptions

pytestmark = pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")
published = pl.col("published")
RATED = SourceOptions(score_column="score")


def archive():
    """Twenty weeks with outlets that come late, wire copy, other spellings, no outlet, and another language."""
    rng, rows = random.Random(0), []
    for number in range(900):
        day = number * 140 // 900
        outlet = rng.choice(["Courier", "COURIER", "Ledger", None, *["Latecomer"] * (day > 100)])
        mood = rng.choice(["good", "terrible", "weak", "superb", "unchanged", *["good"] * (outlet == "Ledger")])
        moment = MONDAY + timedelta(days=day, hours=rng.randrange(22))
        title = f"The council says that the outlook for port {number} is {mood}"
        rows.append((moment, outlet, title))
        if number % 9 == 0:
            rows.append((moment + timedelta(hours=number % 2), "Wire", title.upper()))
        if number % 50 == 0:
            rows.append(
                (moment, "Abroad", f"Die Bundesregierung will die Steuern für {number} Unternehmen senken, good")
            )
    return pl.DataFrame(rows, ["published", "outlet", "title"], orient="row")


ARCHIVE = archive()
DEFINITION = {"tone_model": "words", "timezone": "Asia/Tokyo", "draws": 100}


def stop_at_once(progress):
    raise KeyboardInterrupt


def score_a_little(db):
    with Monitor(db, **DEFINITION) as monitor, suppress(KeyboardInterrupt):
        monitor.score(progress=stop_at_once)


def score_everything(db):
    with Monitor(db, **DEFINITION) as monitor:
        monitor.score()


def looking(look, **flags):
    def step(db):
        with Monitor(db, **({"tone_model": "words", "draws": 20} | flags)) as monitor, suppress(tonewatch.InputError):
            look(monitor)

    return step


STEPS = [
    score_a_little,
    score_everything,
    looking(Monitor.fit),
    looking(Monitor.fit, timezone="Asia/Tokyo"),
    looking(lambda monitor: monitor.report("scratch"), window="month", fixed_mix=False, merge_copies=False),
    looking(lambda monitor: monitor.fit(query="council", as_of="2024-03-01")),
    looking(lambda monitor: monitor.export("scores"), language="any", threshold=0.6),
    looking(Monitor.audit),
]


@pytest.fixture(scope="module")
def in_one_go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_go")
    ARCHIVE.write_parquet(folder / "all.parquet")
    with Monitor(folder / "all.db", **DEFINITION) as monitor:
        monitor.add(folder / "all.parquet")
        monitor.score()
        return monitor.fit().series


def any_history_gives_the_same_index(expected, db, rng):
    rows = ARCHIVE.sample(fraction=1, shuffle=True, seed=rng.randrange(99))
    rows = rows.sort(rng.choice(["published", "outlet", "title"]), maintain_order=True)
    cuts = sorted([0, len(rows), *rng.sample(range(len(rows)), rng.randint(1, 3))])
    # The files overlap, and some are added twice.
    files = [rows[max(0, start - rng.randrange(40)) : stop] for start, stop in itertools.pairwise(cuts) if stop > start]
    names = [f"part{rng.randrange(10**9)}.parquet" for _ in files]
    for name, file in zip(names, files, strict=True):
        file.write_parquet(name)
    history = [*names, rng.choice(names), *rng.choices(STEPS, k=5)]
    rng.shuffle(history)
    for step in history:
        if callable(step):
            step(db)
        else:
            with Monitor(db) as monitor:
                monitor.add(step)
    score_everything(db)
    rng.choice(STEPS)(db)
    with Monitor(db) as monitor:
        assert monitor.fit().series.equals(expected)


@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_any_order_split_repetition_and_interleaving_gives_the_same_digits(in_one_go, seed):
    db = Path(f"{seed}.db")
    db.unlink(missing_ok=True)
    any_history_gives_the_same_index(in_one_go, db, random.Random(seed))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_same_on_postgresql(in_one_go, postgres, seed):
    any_history_gives_the_same_index(in_one_go, postgres.new_database(), random.Random(seed))


def test_looking_at_a_part_scored_store_changes_no_number():
    ARCHIVE.write_parquet("all.parquet")
    with Monitor(**DEFINITION) as monitor, pytest.raises(KeyboardInterrupt):
        monitor.add("all.parquet")
        monitor.score(progress=lambda progress: progress.done > 300 and stop_at_once(progress))
    with Monitor() as monitor:
        before = monitor.fit().series
        assert before["scored_share"].median() < 0.5
        for step in (*STEPS[2:], looking(Monitor.outlets), looking(lambda other: other.fit(query="port"), exact=True)):
            step("tonewatch.db")
        assert monitor.fit().series.equals(before)


def test_files_names_do_not_absorb_a_step():
    rows = scored(days=364, per_day=10, level=lambda day: -0.15 * (day >= 182))
    rows.filter(published < MONDAY + timedelta(182)).write_csv("first half.csv")
    rows.filter(published >= MONDAY + timedelta(182)).write_csv("second half.csv")
    with Monitor() as monitor:
        monitor.add_many(["first half.csv", "second half.csv"], RATED)
        fit = monitor.fit()
    assert fit.movement["bayes_factor"][0] > 1e6
    assert fit.series["mean"].equals(tonewatch.smooth(rows).series["mean"])


def test_flags_that_show_last_one_call_and_those_that_build_are_announced():
    from_outlets(per_day=5).write_csv("news.csv")
    built = cli("run", "news.csv", "--score-column", "score", "--no-topics", "--no-fixed-mix", "--draws", 100)
    assert "fixed_mix is now false (it was true)" in built.stderr
    series = cli("export", "series").stdout
    shown = cli("report", "--window", "month", "--fixed-mix", "--out", "scratch")
    assert "definition" not in shown.stderr and len(pl.read_csv("scratch/series.csv")) == 5
    assert cli("export", "series").stdout == series != cli("export", "series", "--fixed-mix").stdout
    assert "fixed_mix is now true" in cli("run", "--fixed-mix").stderr
    assert "definition" not in cli("run").stderr


def test_the_definition_travels_with_the_store_and_not_with_the_folder(monkeypatch):
    from_outlets(per_day=5).write_csv("news.csv")
    Path("tonewatch.toml").write_text('window = "month"\n[reach]\nGloom = 5\nPlain = 1\nCheer = 1\n')
    with Monitor(topics=[]) as monitor:
        monitor.add("news.csv", RATED)
        here = monitor.fit().series
    Path("elsewhere").mkdir()
    shutil.copy("tonewatch.db", "elsewhere")
    monkeypatch.chdir("elsewhere")
    with Monitor() as monitor:
        assert monitor.fit().series.equals(here) and len(here) == 5


def test_since_and_until_choose_what_is_shown_and_change_no_level():
    from_outlets(per_day=5).with_columns(title=pl.format("item {}", pl.int_range(pl.len()))).write_csv("news.csv")
    cli("add", "news.csv", "--score-column", "score")
    days = "--since", "2024-02-07", "--until", "2024-03-04"
    cli("report", "--no-topics", *days, "--out", "part")
    with Monitor(topics=[]) as monitor:
        whole = monitor.fit().series
        part = monitor.export("series", since="2024-02-07", until="2024-03-04")
        assert part.equals(whole[5:10]) and pl.read_csv("part/series.csv")["mean"].equals(part["mean"])
        assert monitor.export("series", vintage=1, since="2024-02-07", until="2024-03-04").equals(part)
        assert pl.read_csv("part/changes.csv")["until"][0] == "2024-03-04"
        for table in ("articles", "scores"):
            assert len(monitor.export(table, since="2024-02-07", until="2024-03-04")) == 27 * 5
        assert_frame_equal(monitor.export("parameters", since="2024-02-07"), monitor.fit().parameters)
    assert "outside those days" in cli("report", "--no-topics", "--since", "2025-01-01", ok=False).stderr
    assert (
        "before it begins"
        in cli("export", "articles", "--since", "2024-03-01", "--until", "2024-02-01", ok=False).stderr
    )


def test_queries_that_differ_in_case_are_one():
    with Monitor() as monitor:
        monitor.save_query(tonewatch.Query("Acme"))
        monitor.save_query(tonewatch.Query("ACME", ["acme corp"]))
        assert monitor.queries() == [tonewatch.Query("ACME", ["acme corp"])]
        monitor.remove_query("acme")
        assert monitor.queries() == []
