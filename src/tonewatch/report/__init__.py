"""Charts and pages, each defined once for the report and for figure files."""
