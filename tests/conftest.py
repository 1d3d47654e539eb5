import os
import shutil
import socket

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import tiny_models
from postgres_server import running_postgres

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"postgres", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's store or settings."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("TONEWATCH_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_outside_names(request, monkeypatch):
    """Adding a feed polls it at once, so a made-up address would be looked up. Ray, a slow test, looks up its host."""
    look_up = socket.getaddrinfo

    def restricted(host, *arguments, **options):
        is_loopback = host in (None, "localhost", "::1") or host.startswith("127.")
        if not is_loopback and not f".{host}".endswith((".huggingface.co", ".hf.co")):
            raise socket.gaierror(socket.EAI_NONAME, f"A test may reach only loopback and the model hub, not {host}")
        return look_up(host, *arguments, **options)

    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(socket, "getaddrinfo", restricted)


@pytest.fixture(scope="session")
def tiny_finbert(tmp_path_factory):
    return tiny_models.sentiment_bert(tmp_path_factory.mktemp("finbert"))


@pytest.fixture(scope="session")
def tiny_nli(tmp_path_factory):
    return tiny_models.entailment_bert(tmp_path_factory.mktemp("nli"))


@pytest.fixture
def quick_models(tiny_finbert, tiny_nli, monkeypatch):
    """Settings for real but tiny models. The entailment model's weights are random, so it is not checked."""
    monkeypatch.setenv("TONEWATCH_STORY_MODEL", "words")
    topics = {"money": "markets", "play": "football"}
    return {
        "tone_model": tiny_finbert,
        "topic_model": tiny_nli,
        "topics": topics,
        "check_model": False,
    }


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def engine(request, monkeypatch):
    """Runs a test on each engine, as the default store of `Monitor` and the command line."""
    if request.param == "postgresql":
        monkeypatch.setenv("TONEWATCH_DB", request.getfixturevalue("postgres").new_database())
    return request.param


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
