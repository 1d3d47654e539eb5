"""Finding a model's files, on the Hugging Face hub or in a folder, at an exact revision."""

import hashlib
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tonewatch.core.errors import ModelError, TonewatchWarning
from tonewatch.scoring.model_files import POOLING_FILE, Purpose
from tonewatch.scoring.model_files import ModelFiles as ModelFiles
from tonewatch.scoring.questions import OWN_WORDS, PAPER_TONE_MODEL, WORDS, is_word_list

if TYPE_CHECKING:
    from tonewatch.scoring.words.wordlist import WordList

_SMALL_FILES = ("*.json", "*.txt", "*.model")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_LONGEST_WAIT = 86_400


def canonical_name(name: str) -> str:
    """A folder or a word list by its full path, so that a store finds it from any working directory."""
    if name == WORDS:
        return name
    if is_word_list(name):
        return OWN_WORDS + str(Path(name.removeprefix(OWN_WORDS)).expanduser().resolve())
    folder = Path(name).expanduser()
    return str(folder.resolve()) if name and folder.is_dir() else name


def locate(
    name: str, revision: str | None = None, *, refresh: bool = False, purpose: Purpose | None = None
) -> ModelFiles:
    """The hub is asked only if the files are not on this machine, or to `refresh` what a branch points to.

    A model that does not suit the `purpose` is refused before its weights are downloaded.
    """
    if revision is None and name.casefold() == PAPER_TONE_MODEL.casefold():
        warnings.warn(
            "FinBERT's weights are reported to be CC BY-NC-SA 4.0: not for commercial use.", TonewatchWarning, 2
        )
    if is_word_list(name) or (name and Path(name).is_dir()):
        files = _local_files(name, revision)
    elif not refresh and (cached := _cached(name, revision)):
        files = ModelFiles.read(name, cached.name, cached)
    else:
        return _download(name, revision, purpose)
    if purpose:
        files.require(purpose)
    return files


def word_list(name: str) -> "WordList":
    if name == WORDS:
        return _word_list(None, modified=0)
    path = Path(name.removeprefix(OWN_WORDS))
    return _word_list(path, modified=path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=2)
def _word_list(path: Path | None, modified: int) -> "WordList":
    """`modified` is only part of the cache's key, so that an edited file is read again."""
    from tonewatch.scoring.words.files import load_word_list

    return load_word_list(path)


def _local_files(name: str, revision: str | None) -> ModelFiles:
    folder = Path(name)
    found = word_list(name).revision if is_word_list(name) else _folder_revision(folder)
    if revision not in (None, found):
        raise ModelError(
            f"The files in {name} are not those that made this store's scores. Restore them, or run "
            f"`tonewatch pin {name}` to score afresh with the new ones."
        )
    if is_word_list(name):
        return ModelFiles(name, found, folder, labels=())
    return ModelFiles.read(name, found, folder)


def _folder_revision(folder: Path) -> str:
    files = sorted({file for pattern in (*_SMALL_FILES, *_WEIGHTS) for file in folder.glob(pattern)})
    digests = [_digest(file, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:40]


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
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # Weights are fetched last, so whole weights mean a whole download. Shards are left to the hub client to check.
    is_whole = any((folder / pattern.replace("*", "")).exists() for pattern in _WEIGHTS)
    return folder if is_whole else None


def _download(name: str, revision: str | None, purpose: Purpose | None) -> ModelFiles:
    # Other folders hold the same model in other formats.
    folder = _fetch(name, revision, wanted=list(_SMALL_FILES), unwanted="*/*")
    files = ModelFiles.read(name, folder.name, folder)
    if files.config("modules.json"):
        _fetch(name, files.revision, wanted=[POOLING_FILE])
    if purpose:
        files.require(purpose)
    for pattern in _WEIGHTS:
        _fetch(name, files.revision, wanted=[pattern])
        if any(folder.glob(pattern)):
            return files
    raise ModelError(f"The model {name!r} has no PyTorch or safetensors weights.")


def _fetch(name: str, revision: str | None, wanted: list[str], unwanted: str | None = None) -> Path:
    from huggingface_hub import constants, errors, snapshot_download

    # Some hosts set this to years, to mean no limit. The client cannot open a socket with more than 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns=unwanted))
    except errors.GatedRepoError as error:
        raise ModelError(
            f"The model {name!r} is gated. Accept its terms on its page at the Hugging Face hub, and set HF_TOKEN to "
            "a token of that account."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise ModelError(
            f"The model {name!r} is not a folder here and cannot be downloaded: the hub does not know it. Check its "
            "name; a private model needs a token in HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise ModelError(f"The model {name!r} has no revision {revision!r} on the hub.") from error
    except Exception as error:  # the client raises its own errors, its transport's, OSError and ValueError
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The model {name!r} is not a folder here and cannot be downloaded ({cause}). Check its name and your "
            "connection, or give a folder that holds it."
        ) from error
