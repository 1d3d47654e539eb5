"""From a scorer's name to the scorer."""

from collections.abc import Mapping

from tonewatch.scoring.column_scorer import ColumnScorer
from tonewatch.scoring.model_scorer import ModelScorer
from tonewatch.scoring.questions import READY_MADE, is_word_list
from tonewatch.scoring.scorer import Pin, Runtime, Scorer
from tonewatch.scoring.word_scorer import WordListScorer


def scorer_named(name: str, runtime: Runtime | None = None, pins: Mapping[str, Pin] | None = None) -> Scorer:
    """Nothing is read or downloaded yet."""
    pin = (pins or {}).get(name) or Pin(name, "", "")
    if name.startswith(READY_MADE):
        return ColumnScorer(pin)
    if is_word_list(name):
        return WordListScorer(pin)
    return ModelScorer(pin, runtime or Runtime())
