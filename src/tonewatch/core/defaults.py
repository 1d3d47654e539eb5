"""Every default, once. The command line's help reads them too, so this imports nothing heavy."""

from typing import Final, Literal

Preset = Literal["default", "paper"]
Variant = Literal["hierarchical", "pooled", "noise-only", "homoscedastic"]
Noise = Literal["gaussian", "student"]
ToneScale = Literal["graded", "polar"]
Precision = Literal["auto", "bf16", "fp32"]
# How much of an article is scored. Each includes the title, and falls back on the one before.
TextField = Literal["title", "summary", "body"]

DB: Final = "tonewatch.db"
REPORT_FOLDER: Final = "tonewatch-report"

WINDOW: Final = "week"
TIMEZONE: Final = "UTC"
WEEK_START: Final = "monday"
THRESHOLD: Final = 0.25
BASE_WEEKS: Final = 13

VARIANT: Final = "hierarchical"
NOISE: Final = "gaussian"
SEED: Final = 0
DRAWS: Final = 500

DEVICE: Final = "auto"
PRECISION: Final = "auto"
TEXT: Final = "title"

FEED_TIMEOUT: Final = 20
REQUESTS_PER_HOST: Final = 6
