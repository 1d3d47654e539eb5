"""What the quick reader learns."""

import numpy as np
import polars as pl

from tonewatch.scoring import vectors
from tonewatch.scoring.quick import lessons
from tonewatch.scoring.quick.features import FOLDS, Features


def examples(count=1_500, seed=0):
    """Their tone follows from the embedding, from one word and from the outlet."""
    rng = np.random.default_rng(seed)
    meanings = rng.normal(size=(count, 16)).astype(np.float32)
    has_word, is_warm = rng.random((2, count)) < 0.3
    headlines = pl.DataFrame(
        {
            "vector": vectors.pack(meanings),
            "title": [f"item {'zorp' if word else 'blip'}" for word in has_word],
            "outlet_key": np.where(is_warm, "warm", "plain"),
            "rank": rng.integers(2**62, size=count),
        }
    )
    return Features.of(headlines), 0.2 * meanings[:, 0] - 0.4 * has_word + 0.3 * is_warm


def test_a_lesson_carries_over_to_new_headlines_and_through_the_store():
    lesson = lessons.Lesson.from_bytes(lessons.teach_tone(*examples()).to_bytes())
    features, tones = examples(seed=1)
    error = lessons.estimates([lesson], features)[:, 0] - tones
    assert error.std() < 0.06 and 0.5 < lesson.spread / error.var() < 2 and lesson.agreement > 0.97


def test_no_article_is_estimated_from_its_own_answer():
    features, tones = examples()
    lesson = lessons.teach_tone(features, np.random.default_rng(0).permutation(tones))
    assert abs(lesson.agreement) < 0.15

    used = np.unique(features.words.indices)
    design = np.hstack([features.dense, features.words[:, used].toarray()]).astype(float)
    found = features.times(lessons._ridge(features, tones))
    for fold in range(FOLDS):
        others = features.fold != fold
        gram = design[others].T @ design[others] + lessons._RIDGE * np.eye(design.shape[1])
        np.testing.assert_allclose(
            found[:, fold], design @ np.linalg.solve(gram, design[others].T @ tones[others]), atol=0.02
        )


def test_a_topic_that_nothing_is_about_is_estimated_at_nothing():
    features, tones = examples(200)
    lesson = lessons.teach_relevance(features, np.zeros(len(tones)), 0.25)
    assert not lessons.estimates([lesson], features).any() and lesson.agreement == 0
