"""The sentence model that a store embeds its headlines with, for the quick reader and for stories."""

import threading
from typing import NamedTuple

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.pipeline.score.scorers import usual_models
from tonewatch.scoring import hub, vectors
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.questions import WORDS
from tonewatch.scoring.scorer import Pin, Runtime
from tonewatch.settings import Settings
from tonewatch.store import scores
from tonewatch.store.database import Database

SKIMMED = " skimmed"
# A loaded model is shared, and its tokenizer cannot serve two threads.
_ONE_BATCH = threading.Lock()


class Encoder(NamedTuple):
    """It holds no store and can be pickled, so Ray can run it."""

    pin: Pin
    runtime: Runtime
    skims: bool = False  # see `Embedder.skim`

    @property
    def revision(self) -> str:
        """Vectors are comparable only within one."""
        return self.pin.revision + (SKIMMED if self.skims else "")

    def embed(self, titles: list[str], rounded: bool = False) -> pl.Series:
        """As a store keeps them. Without titles, this only proves that the model works."""
        from tonewatch.scoring.embedder import load_embedder

        with _ONE_BATCH:
            files = hub.locate(self.pin.model, self.pin.revision, purpose="stories")
            embedder = load_embedder(files, self.runtime.device, self.runtime.precision)
            return vectors.pack(embedder.skim(titles) if self.skims else embedder.embed(titles, rounded=rounded))


def story_model(settings: Settings) -> str:
    """A store that scores without a language model also clusters without one, unless told otherwise."""
    if settings.story_model:
        return settings.story_model
    return usual_models(settings).story if scorer_named(settings.tone_model or "").is_model else WORDS


def located_encoder(database: Database, name: str, runtime: Runtime, budget: Budget) -> Encoder:
    with database.transaction() as connection:
        pin = scores.pinned(connection).get(name)
    with budget.paused():
        files = hub.locate(name, pin.revision if pin else None, purpose="stories")
    return Encoder(Pin(name, files.revision, files.kind), runtime)
