"""Numbers as text, the same in the terminal and on a page."""


def signed(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:+z.{digits}f}"


def percent(share: float | None) -> str:
    """Rounding must not turn a likely thing into a certain one."""
    if share is None:
        return ""
    return "over 99%" if 0.99 < share < 1 else "under 1%" if 0 < share < 0.01 else f"{share:z.0%}"


def chance(probability: float) -> str:
    return percent(min(max(probability, 0.001), 0.999))
