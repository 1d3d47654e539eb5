"""The real-time series: the last level of a whole new fit at the end of each window."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tonewatch.core.errors import NotEnoughDataError, TonewatchWarning
from tonewatch.model.evidence import Evidence
from tonewatch.model.fit import REALTIME_COLUMNS, Fit
from tonewatch.model.inference.diagnostics import mean_and_band


class LevelsThen(NamedTuple):
    """How one window seemed at its end. There are no levels if no fit was possible yet."""

    levels: dict[str, list[float]]  # each topic's REALTIME_COLUMNS
    converged: bool


def levels_then(evidence: Evidence, fit: Fit, window: int) -> LevelsThen:
    if is_present(fit, window):
        then = fit
    else:
        try:
            with warnings.catch_warnings(action="ignore", category=TonewatchWarning):  # the whole fit has said it
                then = Fit.of(evidence.until(fit.every_topic, window + 1), evidence.method)
        except NotEnoughDataError:
            return LevelsThen({}, True)
    levels = {}
    for position, topic in enumerate(then.topics):
        tone = mean_and_band(then.posterior.states(position)[-1:])[:, 0]
        levels[topic] = [*tone.tolist(), *then.attention_summary[:, -1, position].tolist()]
    return LevelsThen(levels, then.converged)


def is_present(fit: Fit, window: int) -> bool:
    """Whether the fit has nothing later to leave out. A finished last window may hold news that was seen late."""
    windows = fit.readings.windows
    return window == len(windows) - 1 and (fit.as_of is not None or not windows["complete"][-1])


def with_realtime[AnyFit: Fit](fit: AnyFit, by_window: Mapping[int, LevelsThen]) -> AnyFit:
    summary = np.full((len(REALTIME_COLUMNS), len(fit.readings.windows), len(fit.topics)), np.nan)
    for window, then in by_window.items():
        for position, topic in enumerate(fit.topics):
            summary[:, window, position] = then.levels.get(topic, np.nan)
    if unconverged := sum(not then.converged for then in by_window.values()):
        warnings.warn(f"{unconverged} of the real-time fits did not converge; try more draws.", TonewatchWarning, 4)
    return replace(fit, realtime=summary)
