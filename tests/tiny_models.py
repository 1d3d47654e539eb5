"""Real Transformers models, small enough to build in a test."""

import random
import string

import torch

POSITIVE = ["soar", "excellent", "celebrates", "rally", "win"]
NEGATIVE = ["collapse", "terrible", "suffers", "plunge", "losses"]
PLAIN = ["profits", "the", "company", "year", "markets", "football", "as", "of", "meeting"]
VOCABULARY = [
    "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *POSITIVE, *NEGATIVE, *PLAIN,
    *string.digits, *(f"##{digit}" for digit in string.digits),
]  # fmt: skip
SIZES = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
STATEMENT_WORDS = ["good", "bad", "worse", "positive", "neutral", "negative"]
NLI_LABELS = dict(enumerate(["contradiction", "neutral", "entailment"]))


def _bert(labels, **options):
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    config = BertConfig(id2label=dict(enumerate(labels)), **SIZES, **options)
    return BertForSequenceClassification(config)


def _save(model, folder):
    """FinBERT's layout: pickled weights, and vocab.txt with no tokenizer.json."""
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true, "model_max_length": 512}')
    return folder


def sentiment_bert(folder):
    """Trained on the spot to spot a few words, with FinBERT's labels in FinBERT's order."""
    model, rng = _bert(["positive", "negative", "neutral"], initializer_range=0.1), random.Random(0)
    optimiser = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(300):
        labels, length = rng.choices(range(3), k=32), rng.randint(1, 14)
        rows = []
        for label in labels:
            words = [
                *rng.choices([*PLAIN, "[UNK]", "1", "##2"], k=length),
                rng.choice([POSITIVE, NEGATIVE, PLAIN][label]),
            ]
            rng.shuffle(words)
            rows.append([VOCABULARY.index(word) for word in ["[CLS]", *words, "[SEP]"]])
        model(torch.tensor(rows), labels=torch.tensor(labels)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return _save(model, folder)


def entailment_bert(folder):
    return _save(_bert(["contradiction", "neutral", "entailment"], initializer_range=0.25), folder)


def _with_bert_tokenizer(model, folder):
    _save(model, folder)
    (folder / "vocab.txt").write_text("\n".join([*VOCABULARY, *STATEMENT_WORDS][: model.config.vocab_size]))
    (folder / "tokenizer_config.json").write_text(
        '{"tokenizer_class": "BertTokenizer", "model_input_names": ["input_ids", "attention_mask"]}'
    )
    return folder


def entailment_roberta(folder, positions):
    """With random weights, and a tokenizer that states no longest text."""
    from transformers import RobertaConfig, RobertaForSequenceClassification

    config = RobertaConfig(id2label=NLI_LABELS, max_position_embeddings=positions, type_vocab_size=2, **SIZES)
    return _with_bert_tokenizer(RobertaForSequenceClassification(config), folder)


def entailment_deberta(folder):
    """DeBERTa-v3's architecture, with random weights. It can tell the statements about tone apart."""
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    words = len(VOCABULARY) + len(STATEMENT_WORDS)
    config = DebertaV2Config(
        **SIZES | {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 3, "vocab_size": words},
        id2label=NLI_LABELS,
        label2id={label: number for number, label in NLI_LABELS.items()},
        relative_attention=True,
        share_att_key=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        pooler_hidden_size=128,
        initializer_range=0.1,
    )
    return _with_bert_tokenizer(DebertaV2ForSequenceClassification(config), folder)


def sentence_bert(folder):
    """A bare encoder with random weights, and its folder."""
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    model = BertModel(BertConfig(**SIZES)).eval()
    model.save_pretrained(folder)
    BertTokenizer(vocab={word: number for number, word in enumerate(VOCABULARY)}).save_pretrained(folder)
    return model, folder
