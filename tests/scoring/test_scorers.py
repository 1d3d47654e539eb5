import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import tiny_models
import tonewatch
from tonewatch.scoring import hardware, hub, linear, network
from tonewatch.scoring.default_models import default_models
from tonewatch.scoring.questions import (
    DEFAULT_MODEL,
    PAPER_TOPIC_MODEL,
    PAPER_TOPICS,
)
from tonewatch.scoring.tone import POLAR_PROMPT, POLAR_WORDS

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "Shares soar after a superb quarter",
    "Striker devastated by humiliating cup final defeat",
    "Council to meet on Tuesday",
]
LONG = "Markets slid again as traders weighed the outlook for rates. " * 90
TOPICS = {name: PAPER_TOPICS[name] for name in ("economy", "culture")}


def by_label(results, labels):
    return np.array([[dict(zip(r["labels"], r["scores"], strict=True))[label] for label in labels] for r in results])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "texts"), [(DEFAULT_MODEL, TEXTS), (PAPER_TOPIC_MODEL, TEXTS[:2])], ids=["deberta", "bart"]
)
def test_zero_shot_scores_are_the_transformers_pipeline_s(model, texts):
    compare_with_the_pipeline(model, texts)
    warm, cold = tonewatch.score(TEXTS[:2], [], tone_model=model, precision="fp32")["score"]
    assert -0.95 < cold < -0.3 and 0.3 < warm < 0.95


def test_a_long_text_is_cut_as_the_transformers_pipeline_cuts_it(tmp_path):
    compare_with_the_pipeline(
        tiny_models.entailment_deberta(tmp_path), [LONG.strip(), "profits soar"], check_model=False
    )


def compare_with_the_pipeline(model, texts, **options):
    folder = str(hub.locate(str(model)).folder)
    theirs = transformers.pipeline("zero-shot-classification", folder, dtype=torch.float32, device="cpu")
    theirs.tokenizer.model_max_length = 512
    descriptions = list(TOPICS.values())
    relevance = theirs(texts, descriptions, multi_label=True, hypothesis_template="This example is about {}.")
    tone = by_label(theirs(texts, list(POLAR_WORDS), hypothesis_template=POLAR_PROMPT), POLAR_WORDS) @ [1, 0, -1]
    expected = np.column_stack([tone, by_label(relevance, descriptions)])
    options |= {"tone_model": model, "topic_model": model, "tone_scale": "polar"}
    np.testing.assert_allclose(tonewatch.score(texts, TOPICS, precision="fp32", **options), expected, atol=1e-3)
    if hardware.choose_precision("auto", torch.device("cpu")) == torch.bfloat16:
        np.testing.assert_allclose(tonewatch.score(texts, TOPICS, **options), expected, atol=0.04)
    marked = tonewatch.score(["Strike </s> ends [SEP] today"], TOPICS, precision="fp32", **options)
    assert marked.null_count().sum_horizontal()[0] == 0


def test_the_path_for_other_processors_gives_the_same_logits(monkeypatch, tmp_path):
    files = hub.locate(str(tiny_models.entailment_deberta(tmp_path)))
    hypotheses = ["the markets"] * len(TEXTS)
    packed = network.Network(files, "cpu", "fp32").logits(TEXTS, hypotheses)
    monkeypatch.setattr(linear, "can_pack", lambda device: False)
    np.testing.assert_allclose(network.Network(files, "cpu", "fp32").logits(TEXTS, hypotheses), packed, atol=1e-3)


@pytest.mark.slow
def test_defaults_order_blanks_and_repeats():
    result = tonewatch.score([TEXTS[1], None, TEXTS[0], " ", TEXTS[1]])
    assert result.columns == ["score", *PAPER_TOPICS]
    assert result["score"].is_null().to_list() == [False, True, False, True, False]
    assert result.row(0) == result.row(4)
    assert result["score"][0] < -0.5 < 0.5 < result["score"][2]
    assert result["culture"][0] > 0.5 > result["economy"][0]


@pytest.mark.slow
def test_a_real_classifier_gives_positive_minus_negative():
    theirs = transformers.pipeline("text-classification", str(hub.locate(SST2).folder), top_k=None, device="cpu")
    expected = [sum(r["score"] * (1 if r["label"] == "POSITIVE" else -1) for r in row) for row in theirs(TEXTS)]
    ours = tonewatch.score([*TEXTS, LONG], [], tone_model=SST2, precision="fp32")
    assert ours.columns == ["score"]
    np.testing.assert_allclose(ours["score"][:3], expected, atol=1e-4)


def relabelled(source, labels):
    folder = shutil.copytree(source, "relabelled")
    config = json.loads((source / "config.json").read_text()) | {"id2label": dict(enumerate(labels)), "label2id": None}
    with open(f"{folder}/config.json", "w") as file:  # noqa: PTH123
        json.dump(config, file)
    return folder


def test_finbert_s_layout_and_labels(tiny_finbert):
    texts = ["profits soar", "profits collapse", "the meeting"]
    for given_as in (texts, pd.Series(texts), pl.Series(texts), pd.DataFrame({"Title": texts}), iter(texts)):
        np.testing.assert_allclose(
            tonewatch.score(given_as, [], tone_model=tiny_finbert)["score"], [1, -1, 0], atol=0.1
        )
    assert default_models({}, preset="paper")[:2] == ("ProsusAI/finbert", "facebook/bart-large-mnli")


def test_labels_are_read_by_name(tiny_finbert):
    folder = relabelled(tiny_finbert, ["Neutral", "Negative", "Positive"])
    tone = tonewatch.score(["profits soar", "the meeting"], [], tone_model=folder)["score"]
    np.testing.assert_allclose(tone, [0, 1], atol=0.1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["LABEL_0", "LABEL_1", "LABEL_2"], "LABEL_0"), (["negative", "positive", "neutral"], "probably wrong")],
)
def test_unnamed_or_swapped_labels_are_refused(tiny_finbert, labels, message):
    with pytest.raises(tonewatch.ModelError, match=message):
        tonewatch.score(["x"], [], tone_model=relabelled(tiny_finbert, labels))


def test_a_wrong_tokenizer_or_damaged_weights_are_refused(tiny_finbert, tmp_path):
    folder = shutil.copytree(tiny_finbert, tmp_path / "copy")
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]")
    with pytest.raises(tonewatch.ModelError, match="tokenizer"):
        tonewatch.score(["x"], [], tone_model=folder)
    (folder / "pytorch_model.bin").write_bytes(b"cut short")
    with pytest.raises(tonewatch.ModelError, match="cannot be loaded"):
        tonewatch.score(["x"], [], tone_model=folder)


def test_a_sentiment_classifier_cannot_score_topics(tiny_finbert):
    with pytest.raises(tonewatch.ModelError, match="cannot score topics"):
        tonewatch.score(["x"], ["rates"], tone_model=tiny_finbert, topic_model=tiny_finbert)


@given(st.lists(st.integers(1, 600), min_size=1, max_size=200))
def test_batches_hold_every_row_once_and_little_padding(lengths):
    lengths = np.array(lengths)
    batches = list(hardware.batches(lengths, 1024))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) * lengths[batch].max() <= 1024 for batch in batches)
