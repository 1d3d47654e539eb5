"""Tonewatch: from headlines to a tone index with honest bands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tonewatch.core.errors import (
    InputError,
    ModelError,
    NotEnoughDataError,
    StoreError,
    TonewatchError,
    TonewatchWarning,
)

if TYPE_CHECKING:
    from tonewatch.api.scoring import score
    from tonewatch.api.smoothing import smooth
    from tonewatch.api.stories import cluster, framing
    from tonewatch.collect.options import SourceOptions
    from tonewatch.model.analysis.study import Study
    from tonewatch.model.fit import Fit
    from tonewatch.model.inference.simulation import simulate
    from tonewatch.model.priors import Hyperprior, Priors
    from tonewatch.monitor import Monitor
    from tonewatch.report.briefing import write_chart
    from tonewatch.report.figures import chart
    from tonewatch.report.files import write_paper, write_report
    from tonewatch.store.search import Query

__version__ = "0.1.0"
__all__ = [
    "Fit",
    "Hyperprior",
    "InputError",
    "ModelError",
    "Monitor",
    "NotEnoughDataError",
    "Priors",
    "Query",
    "SourceOptions",
    "StoreError",
    "Study",
    "TonewatchError",
    "TonewatchWarning",
    "chart",
    "cluster",
    "framing",
    "score",
    "simulate",
    "smooth",
    "write_chart",
    "write_paper",
    "write_report",
]  # fmt: skip

# Each loads on first use, so that importing the package costs nothing.
_HOMES = {
    "SourceOptions": "collect.options",
    "Fit": "model.fit",
    "Hyperprior": "model.priors",
    "Monitor": "monitor",
    "Priors": "model.priors",
    "Query": "store.search",
    "Study": "model.analysis.study",
    "chart": "report.figures",
    "cluster": "api.stories",
    "framing": "api.stories",
    "score": "api.scoring",
    "simulate": "model.inference.simulation",
    "smooth": "api.smoothing",
    "write_chart": "report.briefing",
    "write_paper": "report.files",
    "write_report": "report.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tonewatch' has no attribute {name!r}")
    return getattr(import_module(f"tonewatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
