"""A fictional archive with a known story, generated from a seed. Every outlet, firm and place in it is made up."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl

from tonewatch.scoring.questions import PAPER_TOPICS

TOPICS = {name: PAPER_TOPICS[name] for name in ("economy", "technology", "energy", "culture")}
START = datetime(2024, 1, 1, tzinfo=UTC)
WEEKS = 26
PER_WEEK = 120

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


def true_tone(topic: str, week: int) -> float:
    """Markets crash in the ninth week and mend, technology warms, energy cools, and culture never moves."""
    if topic == "economy":
        return 0.35 if week < 8 else 0.35 - 1.1 * 0.8 ** (week - 8)
    return {"technology": -0.4 + 0.04 * week, "energy": 0.45 - 0.035 * week, "culture": 0.2}[topic]


def archive(seed: int = 0) -> pl.DataFrame:
    """`published, outlet, title`."""
    rng = random.Random(seed)
    rows = []
    for week in range(WEEKS):
        for topic in rng.choices(list(TOPICS), k=PER_WEEK):
            tone = true_tone(topic, week)
            endings = rng.choices(_ENDINGS[topic], [0.42 + tone / 2, 0.16, 0.42 - tone / 2])[0]
            title = f"{rng.choice(_SUBJECTS[topic]).format(rng.choice(_PLACES))} {rng.choice(endings)}"
            published = START + timedelta(weeks=week, seconds=rng.randrange(7 * 86_400))
            rows.append((published, rng.choice(_OUTLETS), title))
    return pl.DataFrame(sorted(rows), ["published", "outlet", "title"], orient="row")
