"""Clustering: agreement with editors' and an aggregator's stories, dependence on order, and cost.

Usage: PYTHONPATH=tests python benchmarks/stories.py DATA_FOLDER [quality|order|days|peer|running|scale]...
"""

import resource
import sys
import tempfile
import time
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.core.defaults import DEVICE, PRECISION
from tonewatch.core.text import plain
from tonewatch.scoring import hub
from tonewatch.scoring.questions import STORY_MODEL
from tonewatch.stories.clustering import REACH_DAYS, place
from tonewatch.stories.newsrooms import mark_independent, rank_stories
from tonewatch.stories.running import rank_running_stories
from worlds import b_cubed

DATA = Path(sys.argv[1])
UCI = "stories_uci_head.csv.gz"
ALLSIDES = "stories_allsides_2021.csv.gz"
MARCH = "rss_two_weeks_2023_03.csv.gz"
ARCHIVE = "rss_69_weeks_full.parquet"
HOUR = timedelta(hours=1)
published = pl.col("published")


def read(name):
    rows = pl.read_parquet(DATA / name) if name.endswith("parquet") else pl.read_csv(DATA / name)
    return rows.with_columns(published.str.to_datetime(time_zone="UTC"))


def unplaced(name):
    """As `place` takes them, with a labelled set's own stories in `truth`."""
    rows = read(name).rename({"story": "truth"}, strict=False)
    return rows.with_columns(plain(rows["title"]), id=pl.int_range(pl.len()), story=pl.lit(None, pl.Int64))


@cache
def embeddings(name):
    """Made once for each set, since they do not depend on times or order."""
    from tonewatch.scoring.embedder import load_embedder

    embedder = load_embedder(hub.locate(STORY_MODEL), DEVICE, PRECISION)
    return embedder.embed(unplaced(name)["title"].fill_null("").to_list())


def placed(rows, vectors, **options):
    def embed(headlines):
        return vectors[headlines["id"].to_numpy()]

    blocks = place(rows, None if vectors is None else embed, **options)
    return rows.update(pl.concat(blocks), on="id")


def plain_recipe(titles, vectors, days=None):
    """0.7 MiniLM + 0.3 TF-IDF at 0.30, or TF-IDF alone at 0.10, by average linkage. Time is a Gaussian 3 days wide."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(stop_words="english", dtype=np.float32).fit_transform(titles)
    similarity = (words @ words.T).toarray()
    threshold = 0.1
    if vectors is not None:
        similarity = 0.3 * similarity + 0.7 * vectors @ vectors.T
        threshold = 0.3
    if days is not None:
        similarity *= np.exp(-0.5 * ((days[:, None] - days) / 3) ** 2)
    linkage = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=1 - threshold)
    return linkage.fit_predict(1 - similarity)


def cpu_seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def labelled_cases():
    uci = unplaced(UCI)
    allsides = unplaced(ALLSIDES)
    no_times = published.min()
    chosen = allsides["truth"].unique().sort().sample(100, seed=0)
    names_trump = pl.col("title").str.contains("Trump").any().over("truth")
    yield "UCI", UCI, uci
    yield "AllSides", ALLSIDES, allsides
    yield "UCI, no times", UCI, uci.with_columns(no_times)
    yield "AllSides, no times", ALLSIDES, allsides.with_columns(no_times)
    yield (
        "100 of its stories",
        ALLSIDES,
        allsides.with_columns(no_times).filter(pl.col("truth").is_in(chosen.implode())),
    )
    yield "its stories about Trump", ALLSIDES, allsides.with_columns(no_times).filter(names_trump)
    yield "UCI, times shuffled", UCI, uci.with_columns(published.shuffle(0))
    yield "UCI, second half", UCI, uci.filter(published >= published.median())
    yield "AllSides, second half", ALLSIDES, allsides.filter(published >= published.median())


def quality():
    for case, name, rows in labelled_cases():
        days = rows["published"].dt.epoch("s").to_numpy() / 86_400 if name == ALLSIDES else None
        for mode, vectors in (("embeddings", embeddings(name)), ("words", None)):
            found = placed(rows, vectors)["story"]
            f1, precision, _ = b_cubed(rows["truth"], found)
            own_vectors = None if vectors is None else vectors[rows["id"].to_numpy()]
            plain_f1, _, _ = b_cubed(rows["truth"], plain_recipe(rows["title"].fill_null(""), own_vectors, days))
            counts = f"{found.n_unique()} clusters for {rows['truth'].n_unique()}"
            print(f"{case}, {mode}: F1 {f1:.3f}, precision {precision:.3f}, {counts}; plain {plain_f1:.3f}", flush=True)


def hourly(rows, vectors):
    """Each hour is placed before any later headline is known."""
    for hour in rows["published"].dt.truncate("1h").unique().sort():
        known = rows.filter(published.is_between(hour - timedelta(REACH_DAYS + 1), hour + HOUR, "left"))
        rows = rows.update(placed(known, vectors).select("id", "story"), on="id")
    return rows


def each_day_on_demand(rows, vectors):
    """Each day is placed before any other has stories."""
    dates = rows["published"].dt.date().unique()
    days = [placed(rows, vectors, due=published.dt.date() == date).drop_nulls("story") for date in dates]
    return pl.concat(days).sort("id")


def agreement(reference, other, story):
    """Over all headlines, and over those in the reference's stories of three outlets or more."""
    both = reference.select(one=story, large=pl.col("outlet").n_unique().over("story") >= 3)
    both = both.with_columns(other.select(other=story))
    large = both.filter("large")
    return f"F1 {b_cubed(both['one'], both['other'])[0]:.3f}, in large stories {b_cubed(large['one'], large['other'])[0]:.3f}"


def order():
    rows = unplaced(MARCH)
    story = pl.col("story")
    story_within_day = pl.struct(story, published.dt.date()).rank("dense")
    for mode, vectors in (("embeddings", embeddings(MARCH)), ("words", None)):
        oldest_first = placed(rows, vectors)
        print(f"{mode}, against oldest first")
        print("  newest first:", agreement(oldest_first, placed(rows, vectors, newest_first=True), story))
        print("  a day on demand:", agreement(oldest_first, each_day_on_demand(rows, vectors), story_within_day))
        print("  hourly:", agreement(oldest_first, hourly(rows, vectors), story), flush=True)


def days():
    """Prints the top 20 stories of three random days, to be read for wrong merges. Settings were chosen on March."""
    rows = unplaced(ARCHIVE).with_columns(url=pl.lit(""), day=published.dt.date())
    outside_march = rows.filter(published.dt.month() != 3)["day"].unique().sort()
    for day in outside_march.sample(3, seed=0).sort():
        known = rows.filter(pl.col("day").is_between(day - timedelta(REACH_DAYS), day)).drop("story")
        headlines = mark_independent(tonewatch.cluster(known)).filter(day=day)
        for rank, story in enumerate(rank_stories(headlines)["story"].head(20), 1):
            titles = headlines.filter(story=story)["title"].unique(maintain_order=True)
            print(f"{day}, story {rank}", *titles, sep="\n  ")


def peer():
    """The plain recipe, with Transformers' MiniLM."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    folder = hub.locate(STORY_MODEL).folder
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModel.from_pretrained(folder, dtype=torch.bfloat16)

    @torch.inference_mode()
    def embed(titles):
        batch = tokenizer(titles, padding=True, return_tensors="pt")
        tokens = model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(tokens.sum(1)).numpy()

    def with_embeddings(titles):
        plain_recipe(titles, np.vstack([embed(titles[start : start + 64]) for start in range(0, len(titles), 64)]))

    def words_alone(titles):
        plain_recipe(titles, None)

    rows = read(MARCH)
    titles = sorted(rows["title"], key=len)
    for mode, recipe in ((STORY_MODEL, with_embeddings), ("words", words_alone)):
        tonewatch.cluster(rows.head(50), model=mode)
        ours = cpu_seconds(tonewatch.cluster, rows, model=mode)
        theirs = cpu_seconds(recipe, titles)
        print(f"{mode}: {ours:.1f} CPU seconds against {theirs:.1f}, {theirs / ours:.1f}x")


def running():
    """Ranking the running stories of ever longer periods. The stories come from words alone."""
    rows = mark_independent(placed(unplaced(ARCHIVE), None).with_columns(url=pl.lit("")))
    end = rows["published"].max() - timedelta(days=12)
    rank_running_stories(rows.head(1_000))
    periods = [rows.filter(published.is_between(end - timedelta(days), end)) for days in (1, 7, 49)]
    for period in [*periods, rows]:
        seconds = cpu_seconds(rank_running_stories, period)
        print(f"{len(period):,} headlines: {seconds:.2f} CPU seconds, {1e6 * seconds / len(period):.0f} us each")


def poll(monitor, rows, folder):
    """Adds the rows, and returns the seconds that clustering them takes."""
    file = folder / f"{time.monotonic_ns()}.parquet"
    rows.write_parquet(file)
    monitor.add(file)
    start = time.perf_counter()
    monitor.cluster()
    return time.perf_counter() - start


def scale():
    """With embeddings: ever longer archives through a store, then one more hour on each."""
    rows = read(ARCHIVE)
    end = rows["published"].max() - timedelta(days=12)
    hours = [rows.filter(published.is_between(end + h * HOUR, end + (h + 1) * HOUR, "right")) for h in range(12)]
    for weeks in (1, 7, 69):
        past = rows.filter(published.is_between(end - timedelta(weeks=weeks), end))
        with tempfile.TemporaryDirectory() as name, tonewatch.Monitor(Path(name) / "store.db") as monitor:
            seconds = poll(monitor, past, Path(name))
            update = np.median([poll(monitor, hour, Path(name)) for hour in hours if len(hour)])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{len(past):,} headlines: {seconds:.1f} s, {1e6 * seconds / len(past):.0f} us each;",
            f"an hour more {update * 1000:.0f} ms; peak {peak:.2f} GB",
            flush=True,
        )


PARTS = {"quality": quality, "order": order, "days": days, "peer": peer, "running": running, "scale": scale}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part]()
