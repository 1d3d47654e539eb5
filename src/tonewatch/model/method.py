"""The choices, besides the data, that make an index; and the limits on its size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import get_args

from tonewatch.core import defaults
from tonewatch.core.calendar import MAX_WINDOWS, Calendar
from tonewatch.core.defaults import Noise, Preset, Variant
from tonewatch.core.errors import InputError
from tonewatch.model.priors import Priors, is_paper

MIN_DRAWS = 4
MAX_DRAWS = 100_000
MAX_TOPICS = 1_000
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Method:
    """See `tonewatch.smooth`. The fields from `window` on apply to articles."""

    variant: Variant = defaults.VARIANT
    preset: Preset | None = None
    seed: int = defaults.SEED
    draws: int = defaults.DRAWS
    priors: Priors | None = None
    noise: Noise = defaults.NOISE
    window: str | None = None
    timezone: str = defaults.TIMEZONE
    week_start: str = defaults.WEEK_START
    threshold: float = defaults.THRESHOLD
    fixed_mix: bool = True
    merge_copies: bool = True
    reach: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.draws, Integral) and MIN_DRAWS <= int(self.draws) <= MAX_DRAWS):
            raise InputError(f"draws is a whole number from {MIN_DRAWS} to {MAX_DRAWS:,}, not {self.draws!r}.")
        if not (isinstance(self.seed, Integral) and int(self.seed) >= 0):
            raise InputError(f"seed is a whole number of 0 or more, not {self.seed!r}.")
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold is a relevance from 0 to 1, not {self.threshold!r}.")
        if self.noise not in get_args(Noise):
            raise InputError(f"The noise is gaussian or student, not {self.noise!r}.")
        for outlet, reach in (self.reach or {}).items():
            if not (isinstance(reach, Real) and math.isfinite(reach) and 0 <= float(reach) <= 1e12):
                raise InputError(f"The reach of {outlet} is a number from 0 to 1e12, not {reach!r}.")

    @property
    def follows_paper(self) -> bool:
        return is_paper(self.preset)

    @property
    def merges_copies(self) -> bool:
        return self.merge_copies and not self.follows_paper

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.window or defaults.WINDOW, self.timezone, self.week_start)

    def check_draws(self, windows: int, topics: int) -> None:
        """One topic's states, or all topics' parameters and shocks, must fit in a few gigabytes."""
        size = 4 * windows * topics if self.noise == "student" else max(windows, 16 * topics)
        if self.draws > (most := 50_000_000 // size):
            raise InputError(f"With {self.noise} noise, this table allows at most {most:,} draws, not {self.draws:,}.")

    def priors_for(self, *, articles: bool) -> Priors:
        """The paper's weekly priors are rescaled for articles in other windows. A user's stand as given."""
        rescale = articles and not self.follows_paper
        return self.priors or (Priors().for_window(self.calendar.step.days) if rescale else Priors())


def check_size(windows: int, topics: int) -> None:
    if windows > MAX_WINDOWS or topics > MAX_TOPICS or windows * topics > MAX_CELLS:
        raise InputError(
            f"{windows:,} windows of {topics:,} topics is over the limit of {MAX_WINDOWS:,} windows, "
            f"{MAX_TOPICS:,} topics and {MAX_CELLS:,} windows x topics."
        )
