"""The tables as they are today. Times are Unix seconds. A change to any needs a migration."""

from tonewatch.store.schema import alerting, collecting, publishing, scoring
from tonewatch.store.schema.base import metadata

__all__ = ["alerting", "collecting", "metadata", "publishing", "scoring"]
