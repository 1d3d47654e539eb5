"""py3langid's language model, applied to many texts at once. The library takes one at a time, and ten times as long."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]
from scipy.sparse import csr_array
from scipy.special import softmax


class Detector:
    """Naive Bayes over the byte sequences that a finite automaton finds in a text."""

    def __init__(self) -> None:
        model = LanguageIdentifier.from_model_file(MODEL_FILE)
        # The longer codes are mostly dialects and creoles, which would claim short headlines from their neighbours.
        model.set_languages([code for code in model.labels if len(code) == 2])
        self.codes: list[str] = model.labels
        # A language with two scripts has a column for each.
        self._code_of_column = np.equal.outer(model.nb_classes, self.codes).astype(np.float32)
        self._prior = model.nb_pc
        self._weights = np.ascontiguousarray(model.nb_ptc, np.float32)
        self._next_state = np.asarray(model.tk_nextmove).reshape(-1, 256)
        self._row_of_state = np.asarray(model.tk_row)
        self._feature_of_state = np.array(model.tk_output, np.int32)

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, codes). A text with no known byte sequence has the same probability in every column."""
        encoded = [text.encode() for text in texts]
        lengths = np.array([len(text) for text in encoded])
        counts = self._count_features(np.frombuffer(b"".join(encoded), np.uint8), lengths)
        scores = counts.log1p() @ self._weights + self._prior
        scores[np.diff(counts.indptr) == 0] = 0
        # The library's correction for the certainty that naive Bayes gains with length.
        scores /= np.sqrt(lengths.clip(min=1))[:, None]
        return np.asarray(softmax(scores, axis=1) @ self._code_of_column)

    def _count_features(self, joined: NDArray[np.uint8], lengths: NDArray[np.intp]) -> csr_array:
        """(texts, features). Every text advances by one byte at each step."""
        starts = lengths.cumsum() - lengths
        states = np.zeros(len(lengths), np.intp)
        features = np.empty(len(joined), np.int32)
        for step in range(lengths.max(initial=0)):
            unfinished = np.flatnonzero(lengths > step)
            places = starts[unfinished] + step
            states[unfinished] = self._next_state[self._row_of_state[states[unfinished]], joined[places]]
            features[places] = self._feature_of_state[states[unfinished]]
        found = features >= 0
        rows = np.repeat(np.arange(len(lengths)), lengths)[found]
        ones = np.ones(len(rows), np.float32)
        return csr_array((ones, (rows, features[found])), shape=(len(lengths), len(self._weights)))


@cache
def load_detector() -> Detector:
    return Detector()
