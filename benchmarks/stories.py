"""Clustering: agreement with editors' and an aggregator's stories, replay, and cost.

Usage: python benchmarks/stories.py DATA_FOLDER [quality|replay|peer|scale]
"""

import resource
import shutil
import sys
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.scoring import hub
from tonewatch.scoring.questions import STORY_MODEL
from worlds import b_cubed

DATA, MODES = Path(sys.argv[1]), (STORY_MODEL, "words")
published = pl.col("published")


def read(name):
    rows = pl.read_parquet(DATA / name) if name.endswith("parquet") else pl.read_csv(DATA / name)
    return rows.with_columns(published.str.to_datetime(time_zone="UTC"))


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quality():
    uci, allsides = read("stories_uci_head.csv.gz"), read("stories_allsides_2021.csv.gz")
    sets = {"UCI": uci, "AllSides": allsides, "UCI, times shuffled": uci.with_columns(published.shuffle(0))}
    sets |= {f"{name}, second half": sets[name].filter(published >= published.median()) for name in ("UCI", "AllSides")}
    for name, rows in sets.items():
        for model in MODES:
            found = tonewatch.cluster(rows.select("published", "outlet", "title"), model=model)["story"]
            f1, precision, _ = b_cubed(rows["story"], found)
            print(
                f"{name}, {model}: F1 {f1:.3f}, precision {precision:.3f}, {found.n_unique()} clusters for {rows['story'].n_unique()}"
            )


def poll(monitor, rows, folder):
    rows.write_parquet(file := folder / f"{time.monotonic_ns()}.parquet")
    monitor.add(file)
    return timed(monitor.cluster)


def replay():
    rows = read("rss_two_weeks_2023_03.csv.gz")
    for model in MODES:
        with (
            tempfile.TemporaryDirectory() as name,
            tonewatch.Monitor(Path(name) / "hourly.db", story_model=model) as monitor,
        ):
            for hour in rows.with_columns(hour=published.dt.truncate("1h")).partition_by("hour"):
                poll(monitor, hour, Path(name))
            hourly = monitor.export("articles")
        imported = tonewatch.cluster(hourly, model=model)
        large = (imported.select(pl.col("outlet").n_unique().over("story") >= 3))["outlet"]
        whole, part = (
            b_cubed(imported["story"].filter(keep), hourly["story"].filter(keep))[0] for keep in (large | True, large)
        )
        print(f"{model}: replay against import, F1 {whole:.3f}; in stories of 3 outlets or more, {part:.3f}")


def peer():
    """The usual recipe: Transformers' MiniLM and scikit-learn's TF-IDF, then average linkage."""
    import torch
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.text import TfidfVectorizer
    from transformers import AutoModel, AutoTokenizer

    folder = hub.locate(STORY_MODEL).folder
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder, dtype=torch.bfloat16)

    def recipe(titles, share, bar):
        words, titles = TfidfVectorizer(stop_words="english", dtype=np.float32), sorted(titles, key=len)
        words = words.fit_transform(titles)
        likeness, vectors = (1 - share) * (words @ words.T).toarray(), []
        for start in range(0, len(titles) if share else 0, 64):
            batch = tokenizer(titles[start : start + 64], padding=True, return_tensors="pt")
            with torch.inference_mode():
                vectors.append(
                    torch.nn.functional.normalize(
                        (model(**batch)[0].float() * batch["attention_mask"][..., None]).sum(1)
                    )
                )
        if share:
            likeness += share * (torch.cat(vectors) @ torch.cat(vectors).T).numpy()
        AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=1 - bar).fit(
            1 - likeness
        )

    rows = read("rss_two_weeks_2023_03.csv.gz")
    for mode, settings in zip(MODES, ((0.7, 0.3), (0.0, 0.1)), strict=True):
        tonewatch.cluster(rows.head(50), model=mode)
        ours, theirs = (
            timed(partial(tonewatch.cluster, rows, model=mode)),
            timed(partial(recipe, rows["title"], *settings)),
        )
        print(f"{mode}: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}x")


def scale():
    """With embeddings: an archive through a store, then one more hour on it and on a store of its last week."""
    rows, folder = read("rss_69_weeks_full.parquet"), Path(tempfile.mkdtemp())
    end = rows["published"].max() - timedelta(days=12)
    for weeks in (1, 7, 69):
        with tonewatch.Monitor(folder / f"{weeks}.db") as monitor:
            past = rows.filter(published.is_between(end - timedelta(weeks=weeks), end))
            seconds = poll(monitor, past, folder)
            hours = [
                rows.filter(published.is_between(end + timedelta(hours=h), end + timedelta(hours=h + 1), "right"))
                for h in range(12)
            ]
            update = np.median([poll(monitor, hour, folder) for hour in hours if len(hour)])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{len(past):,} headlines: {seconds:.1f} s, {1e6 * seconds / len(past):.0f} us each; an hour more {update * 1000:.0f} ms; peak {peak:.2f} GB",
            flush=True,
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    for part in sys.argv[2:] or ["quality", "replay", "peer", "scale"]:
        globals()[part]()
