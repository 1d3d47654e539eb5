"""Tonewatch: from headlines to a tone index with honest bands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tonewatch.errors import InputError, ModelError, NotEnoughDataError, StoreError, TonewatchError, TonewatchWarning

if TYPE_CHECKING:
    from tonewatch.collect.options import SourceOptions
    from tonewatch.grouping import cluster, framing
    from tonewatch.model.fit import Fit
    from tonewatch.model.priors import Hyperprior, Priors
    from tonewatch.model.simulation import simulate
    from tonewatch.model.study import Study
    from tonewatch.monitor import Monitor
    from tonewatch.report.figures import chart
    from tonewatch.report.files import write_paper, write_report
    from tonewatch.scoring.texts import score
    from tonewatch.smoothing import smooth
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
    "Study": "model.study",
    "chart": "report.figures",
    "cluster": "grouping",
    "framing": "grouping",
    "score": "scoring.texts",
    "simulate": "model.simulation",
    "smooth": "smoothing",
    "write_paper": "report.files",
    "write_report": "report.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tonewatch' has no attribute {name!r}")
    return getattr(import_module(f"tonewatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
