"""Models and machines that do not suit, and what is said about them."""

import json
import selectors
import shutil
import socket
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch

import tiny_models
import tonewatch
from tonewatch.scoring import hardware, hub
from tonewatch.scoring.embedder import Embedder
from tonewatch.scoring.int8 import deberta as int8
from tonewatch.scoring.int8 import products
from tonewatch.scoring.network import Network
from tonewatch.scoring.questions import MULTILINGUAL_STORY_MODEL, STORY_MODEL

CPU = torch.device("cpu")


def edited(source, file="config.json", **changes):
    """A copy of a model's folder, with some keys of one file changed, or removed by None."""
    folder = shutil.copytree(source, Path("edited").resolve(), dirs_exist_ok=True)
    path = folder / file
    content = (json.loads(path.read_text()) if path.exists() else {}) | changes
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}))
    return folder


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Puts a folder on a mock hub, and returns the snapshot into which its files are downloaded."""

    def serving(source):
        snapshot = tmp_path / "snapshots" / ("c" * 40)
        snapshot.mkdir(parents=True)

        def download(name, revision, allow_patterns, ignore_patterns):
            for file in source.iterdir():
                if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                    shutil.copy(file, snapshot)
            return str(snapshot)

        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        return snapshot

    return serving


@pytest.mark.parametrize(
    ("changes", "purpose", "message"),
    [
        ({"id2label": {0: "LABEL_0", 1: "LABEL_1"}}, "tone", "LABEL_0"),
        ({"id2label": None}, "tone", "names no labels"),
        ({"id2label": {0: "entailment", 1: "other"}}, "topics", "no 'contradiction'"),
        ({"model_type": None, "architectures": None}, "tone", "Add a model_type"),
        ({}, "topics", "cannot score topics"),
        ({"model_type": "mpnet"}, "stories", "of the type mpnet"),
    ],
)
def test_an_unsuitable_model_is_refused_before_its_weights_download(serve, tiny_finbert, changes, purpose, message):
    snapshot = serve(edited(tiny_finbert, **changes))
    with pytest.raises(tonewatch.ModelError, match=message):
        hub.locate("someone/model", purpose=purpose)
    assert (snapshot / "config.json").exists() and not (snapshot / "pytorch_model.bin").exists()


def test_a_suitable_model_is_downloaded_whole(serve, tiny_finbert):
    snapshot = serve(tiny_finbert)
    assert hub.locate("someone/model", purpose="tone").revision == snapshot.name
    assert (snapshot / "pytorch_model.bin").exists()


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("GatedRepoError", "gated.*HF_TOKEN"),
        ("RepositoryNotFoundError", "Check its name.*HF_TOKEN"),
        ("RevisionNotFoundError", "no revision 'v9'"),
    ],
)
def test_the_hub_s_refusals_say_what_to_do(monkeypatch, kind, message):
    def refuse(*_, **__):
        error = getattr(huggingface_hub.errors, kind)
        raise error.__new__(error)  # without the HTTP response that its constructor needs

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(tonewatch.ModelError, match=message):
        hub.locate("someone/model", "v9")


def test_a_hub_timeout_of_years_does_not_stop_a_download(monkeypatch, tiny_finbert):
    def download(*_, **__):
        with selectors.DefaultSelector() as selector, socket.socket() as unconnected:  # as the client waits
            selector.register(unconnected, selectors.EVENT_WRITE)
            selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)
        return tiny_finbert

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert hub.locate("someone/model").folder == tiny_finbert


def test_a_model_that_names_only_its_class_is_read(tiny_finbert):
    folder = edited(tiny_finbert, model_type=None, architectures=["BertForSequenceClassification"])
    (folder / "tokenizer_config.json").unlink()
    tone = tonewatch.score(["profits soar", "profits collapse"], [], tone_model=folder)["score"]
    np.testing.assert_allclose(tone, [1, -1], atol=0.1)


def test_a_roberta_whose_tokenizer_has_no_limit_reads_a_long_text(tmp_path):
    network = Network(hub.locate(str(tiny_models.entailment_roberta(tmp_path, positions=66))), "cpu", "fp32")
    assert network.max_tokens == 64
    assert np.isfinite(network.logits(["profits soar " * 100], ["markets"])).all()


@pytest.fixture
def gpu_without_kernels(monkeypatch):
    ones = torch.ones

    def failing(*shape, device=None):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for...")
        return ones(*shape, device=device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing)


def test_an_unusable_gpu_means_the_cpu_said_aloud(gpu_without_kernels):
    with pytest.warns(tonewatch.TonewatchWarning, match="the CPU does the work.*no kernel image"):
        assert hardware.choose_device("auto") == CPU
    with pytest.raises(tonewatch.ModelError, match="no kernel image"):
        hardware.choose_device("cuda:0")


@pytest.mark.parametrize("device", ["tpu", "cpu:first"])
def test_an_unknown_device_is_an_error(device):
    with pytest.raises(tonewatch.ModelError, match="use auto or cpu"):
        hardware.choose_device(device)


def test_bf16_only_where_the_processor_has_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert hardware.choose_precision("auto", CPU) == hardware.choose_precision("bf16", CPU) == torch.bfloat16
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert hardware.choose_precision("auto", CPU) == torch.float32
    with pytest.raises(tonewatch.ModelError, match="no bf16"):
        hardware.choose_precision("bf16", CPU)


@pytest.fixture(scope="module")
def tiny_deberta(tmp_path_factory):
    return Network(hub.locate(str(tiny_models.entailment_deberta(tmp_path_factory.mktemp("deberta")))), "cpu", "fp32")


@pytest.mark.parametrize(("is_quick", "is_right"), [(True, True), (False, True), (True, False)])
def test_8_bits_are_used_only_if_their_product_is_right_and_faster(monkeypatch, tiny_deberta, is_quick, is_right):
    def product(values, weight):
        for _ in range(0 if is_quick else 10):
            values.float() @ weight.float()
        return torch.tensor(127 * 127 * len(weight) if is_right else 2**15)

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx_vnni": True})
    monkeypatch.setattr(torch, "_int_mm", product)
    monkeypatch.setattr(products, "_wins_trial", products._wins_trial.__wrapped__)
    assert int8.is_faster(tiny_deberta.forward, CPU) == (is_quick and is_right)


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 processor")
@pytest.mark.parametrize("kind", [products.WithAvx2, products.WithVnni])
def test_8_bit_products_are_exact(kind):
    rng = np.random.default_rng(0)
    rows = rng.integers(-127, 128, (37, 192), dtype=np.int8)
    weight = rng.integers(-63, 64, (80, 192), dtype=np.int8)
    np.testing.assert_array_equal(kind(weight)(rows), rows.astype(int) @ weight.T.astype(int))


@pytest.mark.slow
def test_8_bits_give_nearly_the_exact_logits(monkeypatch, tiny_deberta):
    monkeypatch.setattr(int8, "is_faster", lambda *_: True)
    texts = [
        f"{plain} {word} {number}" for number, word in enumerate(tiny_models.POSITIVE) for plain in tiny_models.PLAIN
    ]
    hypotheses = ["the markets"] * len(texts)
    exact = tiny_deberta.logits(texts, hypotheses)
    rounded = tiny_deberta.in_8_bits(tiny_deberta.calibrate(texts, hypotheses)).logits(texts, hypotheses)
    assert 0 < np.abs(rounded - exact).mean() < 0.2 * exact.std(axis=0).mean()


def test_a_story_model_s_pooling_and_prefix_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(Embedder, "_check", lambda *_: None)  # its weights are random
    model, folder = tiny_models.sentence_bert(tmp_path / "bert")
    ids = torch.tensor([[tiny_models.VOCABULARY.index(word) for word in ["[CLS]", "markets", "rally", "[SEP]"]]])
    states = model(ids).last_hidden_state[0].detach()

    def embedded(folder, text):
        return Embedder(hub.locate(str(folder)), "cpu", "fp32").embed([text])[0]

    mean, first = torch.nn.functional.normalize(torch.stack([states.mean(0), states[0]]))
    np.testing.assert_allclose(embedded(folder, "markets rally"), mean, atol=1e-5)
    prompted = edited(folder, "config_sentence_transformers.json", prompts={"q": "markets "}, default_prompt_name="q")
    np.testing.assert_allclose(embedded(prompted, "rally"), mean, atol=1e-5)
    pooled = edited(folder, "1_Pooling/config.json", pooling_mode_cls_token=True, pooling_mode_mean_tokens=False)
    np.testing.assert_allclose(embedded(pooled, "rally"), first, atol=1e-5)
    with pytest.raises(tonewatch.ModelError, match="pools by neither"):
        embedded(edited(folder, "1_Pooling/config.json", pooling_mode_max_tokens=True), "rally")


@pytest.mark.slow
def test_a_story_model_that_finds_everything_alike_is_refused():
    for suitable in (STORY_MODEL, MULTILINGUAL_STORY_MODEL):
        assert Embedder(hub.locate(suitable), "cpu", "fp32").width == 384
    with pytest.raises(tonewatch.ModelError, match=r"unrelated headlines a similarity of 0\.[678]"):
        Embedder(hub.locate("intfloat/e5-small-v2"), "cpu", "fp32")
