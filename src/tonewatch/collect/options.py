"""What a source cannot say for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from tonewatch.core.errors import InputError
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

    def __post_init__(self) -> None:
        if isinstance(self.keywords, str) or not all(keyword.strip() for keyword in self.keywords):
            raise InputError("keywords is a list of words or phrases, none of them blank.")

    @property
    def since_seconds(self) -> int:
        try:
            moment = datetime.fromisoformat(str(self.since))
        except ValueError:
            raise InputError(f"--since takes a date such as 2024-01-31, not {self.since!r}.") from None
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
