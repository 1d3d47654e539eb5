"""The dashboard: each view as a page, as JSON and as CSV."""
