"""A fictional archive with a known story, generated from a seed. Every outlet, firm and place in it is made up."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl

from tonewatch.scoring.questions import PAPER_TOPICS

TOPICS = {name: PAPER_TOPICS[name] for name in ("economy", "technology", "energy", "culture")}
START = datetime(2024, 1, 1, tzinfo=UTC)
WEEKS = 26
PER_WEEK = 120

_COLUMNS = ["published", "outlet", "title"]
_OUTLETS = ("Velmark Courier", "Tarnby Ledger", "Quillhaven Post", "Orrin Daily", "Brindlemere Wire")
_PLACES = ("Velmark", "Tarnby", "Quillhaven", "Orrin")
_SUBJECTS = {
    "economy": ("{} bank shares", "{} stock markets", "{} bond markets", "{} lenders' earnings"),
    "technology": ("{} AI start-ups", "{} software firms", "{} chip makers", "{} app developers"),
    "energy": ("{} wind farms", "{} solar power plants", "{} gas suppliers", "{} electricity grids"),
    "culture": ("{} football teams", "{} film festivals", "{} music venues", "{} theatre companies"),
}
# Positive, neutral and negative endings.
_ENDINGS = {
    "economy": (
        ("soar as confidence returns", "rally to a record high", "beat forecasts on strong growth"),
        ("in focus before Thursday's report", "to be reviewed in the autumn"),
        ("plunge as panic spreads", "tumble on recession fears", "collapse after a wave of defaults"),
    ),
    "technology": (
        ("celebrate a breakthrough year", "win praise for brilliant new tools", "thrive as orders surge"),
        ("to meet regulators on Tuesday", "publish their annual survey"),
        ("hit by a damaging data breach", "cut jobs as funding dries up", "face anger over failed launches"),
    ),
    "energy": (
        ("deliver record clean output", "cut bills after a superb season", "flourish with new investment"),
        ("schedule routine inspections", "to report output next month"),
        ("crippled by storm damage", "blamed for painful blackouts", "struggle with severe shortages"),
    ),
    "culture": (
        ("delight sell-out crowds", "enjoy a triumphant weekend", "win top awards"),
        ("announce dates for next season", "confirm their spring schedule"),
        ("disappoint fans again", "suffer a dismal weekend", "marred by a bitter dispute"),
    ),
}

# The tracked company, whose failure starts the crash. Each chapter has its endings, and its headlines by week.
COMPANY = "Orrin Savings"
_USUAL_NEWS = ("reports higher profits", "wins more customers", "to publish its results", "raises its dividend")
_CHAPTERS = (
    (_USUAL_NEWS, {week: 4 for week in range(WEEKS) if week not in (8, 9)}),
    (
        (
            "collapses after a bank run",
            "shares plunge as the bank run spreads",
            "bank run leaves depositors in panic",
            "bank run wipes out investors",
            "cuts jobs after the bank run",
        ),
        {8: 50, 9: 22},
    ),
    (
        ("shares soar on takeover offer", "takeover delights investors", "takeover secures thousands of jobs"),
        {19: 40},
    ),
)
_COMPANY_SUBJECTS = (COMPANY, f"Lender {COMPANY}")
# A jubilee brings more news of culture, in the usual tone.
_JUBILEE = {14: 60}


def true_tone(topic: str, week: int) -> float:
    """Markets crash in the ninth week and mend, technology warms, energy cools, and culture never moves."""
    if topic == "economy":
        return 0.35 if week < 8 else 0.35 - 1.1 * 0.8 ** (week - 8)
    return {"technology": -0.4 + 0.04 * week, "energy": 0.45 - 0.035 * week, "culture": 0.2}[topic]


def archive(seed: int = 0) -> pl.DataFrame:
    """`published, outlet, title`: a steady flow of news, in which only tone moves."""
    rng = random.Random(seed)
    rows = []
    for week in range(WEEKS):
        for topic in rng.choices(list(TOPICS), k=PER_WEEK):
            endings = _endings(topic, week, rng)
            title = f"{rng.choice(_SUBJECTS[topic]).format(rng.choice(_PLACES))} {rng.choice(endings)}"
            rows.append(_article(title, week, rng))
    return pl.DataFrame(sorted(rows), _COLUMNS, orient="row")


def archive_with_events(seed: int = 0) -> pl.DataFrame:
    """`archive`, with the company's story and a jubilee, which move attention."""
    rng = random.Random(seed)
    rows = archive(seed).rows()
    for endings, counts in _CHAPTERS:
        for week in Counter(counts).elements():
            rows.append(_article(f"{rng.choice(_COMPANY_SUBJECTS)} {rng.choice(endings)}", week, rng))
    for week in Counter(_JUBILEE).elements():
        title = f"Jubilee music venues {rng.choice(_endings('culture', week, rng))}"
        rows.append(_article(title, week, rng))
    return pl.DataFrame(rows, _COLUMNS, orient="row").sort(_COLUMNS)


def _endings(topic: str, week: int, rng: random.Random) -> tuple[str, ...]:
    tone = true_tone(topic, week)
    return rng.choices(_ENDINGS[topic], [0.42 + tone / 2, 0.16, 0.42 - tone / 2])[0]


def _article(title: str, week: int, rng: random.Random) -> tuple[datetime, str, str]:
    published = START + timedelta(weeks=week, seconds=rng.randrange(7 * 86_400))
    return published, rng.choice(_OUTLETS), title
