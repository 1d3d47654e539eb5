"""Finding a model's files, on the Hugging Face hub or in a folder, at an exact revision."""

import hashlib
import json
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tonewatch.core.errors import ModelError, TonewatchWarning
from tonewatch.scoring.questions import OWN_WORDS, PAPER_TONE_MODEL, WORDS, is_word_list

if TYPE_CHECKING:
    from tonewatch.scoring.words.wordlist import WordList

Kind = Literal["entailment", "classifier", "encoder", "words"]

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    revision: str  # the hub's commit, or a digest of a folder's files
    folder: Path
    labels: tuple[str, ...]  # in the order of the logits, in lower case; none for a bare encoder

    @property
    def kind(self) -> Kind:
        if not self.labels:
            return "words" if is_word_list(self.name) else "encoder"
        return "entailment" if any(label.startswith("entail") for label in self.labels) else "classifier"


def canonical_name(name: str) -> str:
    """A folder by its full path, so that a store finds it from any working directory."""
    if is_word_list(name):
        return name if name == WORDS else OWN_WORDS + str(Path(name.removeprefix(OWN_WORDS)).expanduser().resolve())
    folder = Path(name).expanduser()
    return str(folder.resolve()) if name and folder.is_dir() else name


def locate(name: str, revision: str | None = None, *, refresh: bool = False) -> ModelFiles:
    """The hub is asked only if the files are not on this machine, or to `refresh` what a branch points to."""
    if revision is None and name.casefold() == PAPER_TONE_MODEL.casefold():
        warnings.warn(
            "FinBERT's weights are reported to be CC BY-NC-SA 4.0: not for commercial use.", TonewatchWarning, 2
        )
    folder = Path(name)
    if is_word_list(name):
        found = word_list(name).revision
    elif name and folder.is_dir():
        files = sorted({file for pattern in (*_SMALL_FILES, *_WEIGHTS) for file in folder.glob(pattern)})
        found = hashlib.sha256(b"".join(_digest(file, file.stat().st_mtime_ns) for file in files)).hexdigest()[:40]
    else:
        folder = (None if refresh else _cached(name, revision)) or _download(name, revision)
        return ModelFiles(name, folder.name, folder, _labels(name, folder))
    if revision not in (None, found):
        raise ModelError(
            f"The files in {name} are not those that made this store's scores. Restore them, or run "
            f"`tonewatch pin {name}` to score afresh with the new ones."
        )
    return ModelFiles(name, found, folder, () if is_word_list(name) else _labels(name, folder))


def word_list(name: str) -> "WordList":
    path = None if name == WORDS else Path(name.removeprefix(OWN_WORDS))
    return _word_list(path, path.stat().st_mtime_ns if path and path.exists() else 0)


@lru_cache(maxsize=2)
def _word_list(path: Path | None, modified: int) -> "WordList":
    from tonewatch.scoring.words.files import load_word_list

    return load_word_list(path)


@cache
def _digest(file: Path, modified: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:  # not a hub name; the download says so
        return None
    folder = Path(config).parent if isinstance(config, str) else None
    # Weights are fetched last, so whole weights mean a whole download. Shards are left to the hub client to check.
    whole = folder and any((folder / pattern.replace("*", "")).exists() for pattern in _WEIGHTS)
    return folder if whole else None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES, ignore_patterns="*/*"))
        for pattern in _WEIGHTS:
            snapshot_download(name, revision=folder.name, allow_patterns=pattern)
            if any(folder.glob(pattern)):
                return folder
    except Exception as error:  # the client raises its own errors, its transport's, OSError and ValueError
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The model {name!r} is not a folder here and cannot be downloaded ({cause}). Check its name and your "
            "connection, or give a folder that holds it."
        ) from error
    raise ModelError(f"The model {name!r} has no PyTorch or safetensors weights.")


def _labels(name: str, folder: Path) -> tuple[str, ...]:
    try:
        labels = json.loads((folder / "config.json").read_bytes()).get("id2label", {})
        return tuple(str(labels[str(index)]).lower() for index in range(len(labels)))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(f"{name} is not a text classifier or encoder: it has no readable config.json.") from None
