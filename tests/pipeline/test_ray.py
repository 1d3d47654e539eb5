"""Scoring on Ray into PostgreSQL, while workers and the server die."""

import sys

import psutil
import pytest
from polars.testing import assert_frame_equal

import tonewatch
from helpers import headlines
from ray_cluster import PRIVATE, running_cluster
from tonewatch.pipeline.score import job

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="Ray has no build for it")


def busy_workers(nodes):
    """For each node, those of its processes that have loaded a model."""
    return [
        [
            child
            for child in psutil.Process(node).children(recursive=True)
            if child.name().startswith("ray::") and any("libtorch" in part.path for part in child.memory_maps())
        ]
        for node in nodes
    ]


def test_a_killed_worker_and_a_restarted_server_lose_nothing_and_store_nothing_twice(
    quick_models, postgres, monkeypatch
):
    for name, value in PRIVATE.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(job, "LARGEST_BATCH", 40)
    headlines(1_200).write_parquet("news.parquet")
    settings, mishaps = quick_models | {"precision": "fp32"}, []

    def disturb(progress):
        if not mishaps and all(workers := busy_workers(nodes)):
            assert [len(processes) for processes in workers] == [1, 1]
            workers[1][0].kill()
            mishaps.append("worker")
        elif mishaps == ["worker"]:
            postgres.control("restart")
            mishaps.append("server")

    with (
        running_cluster() as (address, nodes),
        tonewatch.Monitor(postgres.new_database(), ray=address, **settings) as many,
    ):
        many.add("news.parquet")
        assert many.score(progress=disturb)[:2] == (1_200, 1_200)
        assert mishaps == ["worker", "server"]
        assert many.score().total == 0
        scores = many.export("scores")
    with tonewatch.Monitor(**settings) as one:
        one.add("news.parquet")
        one.score()
        assert len(scores) == 2 * 1_200
        assert_frame_equal(scores, one.export("scores"), abs_tol=1e-5)


def test_without_ray_the_error_says_how_to_get_it(quick_models, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    headlines(10).write_parquet("news.parquet")
    with (
        tonewatch.Monitor(ray="auto", **quick_models) as monitor,
        pytest.raises(tonewatch.ModelError, match="pip install"),
    ):
        monitor.run(["news.parquet"])
