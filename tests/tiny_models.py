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


def _bert(labels, **options):
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = BertConfig(vocab_size=len(VOCABULARY), id2label=dict(enumerate(labels)), **sizes, **options)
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
