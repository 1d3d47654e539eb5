"""Numbers as text, the same in the terminal and on a page."""


def signed(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:+z.{digits}f}"


def percent(value: float | None) -> str:
    """Rounding must not turn a likely thing into a certain one."""
    if value is None:
        return ""
    if 0.99 < value < 1:
        return "over 99%"
    return "under 1%" if 0 < value < 0.01 else f"{value:z.0%}"


def share(value: float) -> str:
    """A share of all news, which for a company is a small fraction of a percent."""
    return f"{value:z.1%}" if abs(value) >= 0.01 else f"{value:z.2%}"


def chance(probability: float) -> str:
    return percent(min(max(probability, 0.001), 0.999))
