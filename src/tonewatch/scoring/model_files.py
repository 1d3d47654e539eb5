"""A model's files, and what its configuration says that it can do. None of this needs its weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tonewatch.core.errors import ModelError
from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.scoring.questions import is_word_list

Kind = Literal["entailment", "classifier", "encoder", "words"]
Purpose = Literal["tone", "topics", "stories"]
Pooling = Literal["mean", "cls"]

POOLING_FILE = "1_Pooling/config.json"
_AGAINST = ("contradict", "not_entail", "not entail", "non_entail")
_POOLINGS: dict[str, Pooling] = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_SENTENCE_STEPS = {"Transformer", "Pooling", "Normalize"}


class EntailmentColumns(NamedTuple):
    entailment: int
    against: int


@dataclass(frozen=True)
class ModelFiles:
    name: str
    revision: str  # the hub's commit, or a digest of a folder's files
    folder: Path
    labels: tuple[str, ...]  # in the order of the logits, in lower case; none for a bare encoder

    @classmethod
    def read(cls, name: str, revision: str, folder: Path) -> "ModelFiles":
        try:
            names = json.loads((folder / "config.json").read_bytes()).get("id2label", {})
            labels = tuple(str(names[str(index)]).lower() for index in range(len(names)))
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            raise ModelError(f"{name} is not a text classifier or encoder: it has no readable config.json.") from None
        return cls(name, revision, folder, labels)

    @property
    def kind(self) -> Kind:
        if not self.labels:
            return "words" if is_word_list(self.name) else "encoder"
        return "entailment" if any(label.startswith("entail") for label in self.labels) else "classifier"

    def config(self, file: str = "config.json") -> Any:
        """The content of one of the model's JSON files, which is empty if there is no such file."""
        try:
            return json.loads((self.folder / file).read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise ModelError(f"The file {file} of the model {self.name} cannot be read: {error}.") from error

    def require(self, purpose: Purpose) -> None:
        """Raise ModelError unless the model suits the purpose."""
        if purpose == "stories":
            self._require_sentence_model()
        elif self.kind == "encoder":
            raise ModelError(f"{self.name} is not a text classifier: its config.json names no labels.")
        elif self.kind == "entailment":
            self.entailment_columns()
            self._require_architecture()
        elif purpose == "topics":
            raise ModelError(
                f"{self.name} cannot score topics: that needs a zero-shot model with an 'entailment' label."
            )
        elif self.kind == "classifier":
            self.label_signs()
            self._require_architecture()

    def entailment_columns(self) -> EntailmentColumns:
        """Labels are read by name, never by position: models order them differently."""
        entailment = [column for column, label in enumerate(self.labels) if label.startswith("entail")]
        against = [column for column, label in enumerate(self.labels) if label.startswith(_AGAINST)]
        if not against:
            raise ModelError(
                f"{self.name} has no 'contradiction' or 'not_entailment' label, only {', '.join(self.labels)}."
            )
        return EntailmentColumns(entailment[0], against[0])

    def label_signs(self) -> list[int]:
        """1, 0 or -1 for each output of a sentiment classifier."""
        names = [label.removeprefix("very ") for label in self.labels]
        signs = [LABEL_SIGNS[name] for name in names if name in LABEL_SIGNS]
        if len(signs) < len(names) or not {1, -1} <= set(signs):
            raise ModelError(
                f"{self.name} labels its outputs {', '.join(self.labels[:10]).upper()}, which does not say which is "
                "positive, neutral or negative. Name them so under id2label in a copy of its config.json."
            )
        return signs

    def pooling(self) -> Pooling:
        """How a sentence model makes one vector of its tokens. A bare encoder names no way, and gets the mean."""
        config = self.config(POOLING_FILE)
        if not config:
            return "mean"
        modes = [mode for mode, chosen in config.items() if mode.startswith("pooling_mode_") and chosen]
        # Newer files name the mode, where older ones have a flag for each.
        if config.get("pooling_mode") in _POOLINGS.values():
            return "mean" if config["pooling_mode"] == "mean" else "cls"
        if len(modes) != 1 or modes[0] not in _POOLINGS:
            raise ModelError(f"{self.name} cannot make stories: it pools by neither the mean nor the first token.")
        return _POOLINGS[modes[0]]

    def prefix(self) -> str:
        """What a sentence model asks to have in front of every text."""
        config = self.config("config_sentence_transformers.json")
        return str(config.get("prompts", {}).get(config.get("default_prompt_name"), ""))

    def _require_architecture(self) -> None:
        config = self.config()
        if not config.get("model_type") and not config.get("architectures"):
            raise ModelError(
                f"The config.json of {self.name} does not say what type of model it is. Add a model_type, such as "
                '"bert", to a copy of its folder.'
            )

    def _require_sentence_model(self) -> None:
        config = self.config()
        steps = {module["type"].rpartition(".")[2] for module in self.config("modules.json")}
        if config.get("model_type") != "bert" or config.get("hidden_act") != "gelu":
            problem = f"it is of the type {config.get('model_type')}"
        elif not (self.folder / "tokenizer.json").exists():
            problem = "it has no tokenizer.json"
        elif steps - _SENTENCE_STEPS:
            problem = f"it has an extra {min(steps - _SENTENCE_STEPS)} step"
        else:
            self.pooling()
            return
        raise ModelError(f"{self.name} cannot embed headlines: that needs a plain BERT sentence model, and {problem}.")
