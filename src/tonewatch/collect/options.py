"""What a source cannot say for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from tonewatch.collect.identity import MAX_NAME
from tonewatch.core.calendar import Calendar
from tonewatch.core.errors import InputError
from tonewatch.core.text import searchable_terms
from tonewatch.tables.dates import DateOrder
from tonewatch.tables.numerals import Scale


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """The flags of `tonewatch add`."""

    outlet: str | None = None
    keywords: Sequence[str] = ()

    dry_run: bool = False

    allow_private: bool = False  # feeds
    since: date | str | None = None  # Telegram channels

    timezone: str | None = None  # files, from here on
    title_column: str | None = None
    date_column: str | None = None
    outlet_column: str | None = None
    url_column: str | None = None
    score_column: str | None = None
    scale: Scale | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None
    sheet: str | None = None
    keep_dates: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.keywords, str) or not all(keyword.strip() for keyword in self.keywords):
            raise InputError("keywords is a list of words or phrases, none of them blank.")
        if self.keywords and not all(searchable_terms(self.keywords)):
            raise InputError("Each of the keywords needs a letter or a digit.")
        if len(self.outlet or "") > MAX_NAME:
            raise InputError(f"An outlet's name has at most {MAX_NAME} characters.")
        if self.timezone is not None:
            Calendar(timezone=self.timezone)  # refuses an unknown zone

    @property
    def since_seconds(self) -> int:
        try:
            moment = datetime.fromisoformat(str(self.since))
        except ValueError:
            raise InputError(f"--since takes a date such as 2024-01-31, not {self.since!r}.") from None
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
