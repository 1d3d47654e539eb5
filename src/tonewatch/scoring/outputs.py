"""What a model's outputs mean. Labels are read by name, never by position: models order them differently."""

from tonewatch.core.errors import ModelError
from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.scoring.hub import ModelFiles


def check_labels(files: ModelFiles, *, for_topics: bool) -> None:
    if files.kind == "encoder":
        raise ModelError(f"{files.name} is not a text classifier: its config.json names no labels.")
    if files.kind == "entailment":
        entailment_columns(files)
    elif for_topics:
        raise ModelError(f"{files.name} cannot score topics: that needs a zero-shot model with an 'entailment' label.")
    elif files.kind == "classifier":
        class_signs(files)


def entailment_columns(files: ModelFiles) -> tuple[int, int]:
    """Which logit is for a hypothesis, and which against it."""
    supports = [label.startswith("entail") for label in files.labels]
    opposes = [label.startswith(("contradict", "not_entail", "not entail", "non_entail")) for label in files.labels]
    if not any(opposes):
        raise ModelError(
            f"{files.name} has no 'contradiction' or 'not_entailment' label, only {', '.join(files.labels)}."
        )
    return supports.index(True), opposes.index(True)


def class_signs(files: ModelFiles) -> list[int]:
    names = [label.removeprefix("very ") for label in files.labels]
    signs = [LABEL_SIGNS[name] for name in names if name in LABEL_SIGNS]
    if len(signs) < len(names) or not {1, -1} <= set(signs):
        raise ModelError(
            f"{files.name} labels its outputs {', '.join(files.labels[:10]).upper()}, which does not say which is "
            "positive, neutral or negative. Name them so under id2label in a copy of its config.json."
        )
    return signs
