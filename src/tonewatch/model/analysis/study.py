"""The paper's whole analysis of one data set."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from tonewatch.core.defaults import Variant
from tonewatch.model.analysis import checks
from tonewatch.model.fit import Fit
from tonewatch.model.priors import VARIANTS


@dataclass(frozen=True, repr=False)
class Study:
    """One fit, its sister variants on the same readings, and the tables that compare them. Made on first use.

    They are the paper's, so their noise is Gaussian whatever the fit's is.
    """

    fit: Fit

    @cached_property
    def _fits(self) -> dict[Variant, Fit]:
        return {self.fit.method.variant: self.fit} if self.fit.method.noise == "gaussian" else {}

    def variant(self, name: Variant) -> Fit:
        if name not in self._fits:
            sister = Fit.of(self.fit.readings, replace(self.fit.method, variant=name, noise="gaussian"))
            self._fits[name] = replace(sister, left_out=self.fit.left_out)
        return self._fits[name]

    @property
    def warnings(self) -> list[str]:
        """Which of the sister variants fitted so far did not converge."""
        failed = (name for name, fit in self._fits.items() if fit is not self.fit and not fit.converged)
        return [f"The {name} variant, fitted for comparison, did not converge." for name in failed]

    @cached_property
    def width_regression(self) -> pl.DataFrame:
        """Table 1: does the band widen as news thins?"""
        return checks.width_regression(self.variant("hierarchical"), self.variant("homoscedastic"))

    @cached_property
    def predictive_checks(self) -> pl.DataFrame:
        """Table 2. It reuses the data, so its coverage runs high; `forecast_coverage` does not."""
        return checks.predictive_checks(self.variant(self.fit.method.variant))

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """Each reading beside its forecast from earlier windows alone."""
        return checks.one_step_forecasts(self.variant(self.fit.method.variant))

    @cached_property
    def forecast_coverage(self) -> pl.DataFrame:
        """How often the forecasts' intervals held the next reading."""
        return checks.forecast_coverage(self.forecasts)

    @cached_property
    def comparison(self) -> pl.DataFrame:
        """The four variants, by how well they forecast the next window."""
        forecasts: dict[str, pl.DataFrame] = {}
        for name in VARIANTS:
            if name == self.fit.method.variant:
                forecasts[name] = self.forecasts
            else:
                forecasts[name] = checks.one_step_forecasts(self.variant(name))
        return checks.compare_forecasts(forecasts)

    @cached_property
    def parameters(self) -> pl.DataFrame:
        """The parameters table of every variant."""
        return pl.concat(
            self.variant(name).parameters.select(pl.lit(name).alias("variant"), pl.all()) for name in VARIANTS
        )
