"""The real Telethon client and message types over a fake transport. Every post is made up."""

import asyncio
import json
import stat
import threading
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from telethon import TelegramClient, errors, functions, types

import tonewatch
from feed_server import item, rss
from helpers import MONDAY
from tonewatch import Monitor, SourceOptions
from tonewatch.collect import telegram
from tonewatch.collect.posts import read_export

pytestmark = pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")
CHANNEL = types.Channel(
    77, "Tarnby Wire", types.ChatPhotoEmpty(), MONDAY, broadcast=True, access_hash=5, username="tarnbywire"
)
API_HASH = "0123456789abcdef"


def post(number, text=None, **fields):
    text = f"markets soar {number}" if text is None else text
    return types.Message(number, types.PeerChannel(77), MONDAY + timedelta(hours=number), text, **fields)


class Transport:
    """Answers as Telegram documents: history runs newest first, from an offset moved by add_offset."""

    def __init__(self):
        self.posts, self.served, self.flood_after, self.resolved, self.page = [], 0, None, 0, 100

    def send(self, request, ordered=False):
        future, request = asyncio.get_running_loop().create_future(), getattr(request, "query", request)
        try:
            future.set_result(self.answer(request))
        except errors.RPCError as error:
            future.set_exception(error)
        return future

    def answer(self, request):
        if isinstance(request, functions.updates.GetStateRequest):
            return types.updates.State(1, 0, MONDAY, 1, 0)
        if isinstance(request, functions.contacts.ResolveUsernameRequest):
            self.resolved += 1
            if request.username != CHANNEL.username:
                raise errors.UsernameNotOccupiedError(request)
            return types.contacts.ResolvedPeer(types.PeerChannel(77), [CHANNEL], [])
        if self.flood_after is not None and self.served >= self.flood_after:
            raise errors.FloodWaitError(request, capture=86_400)
        history = self.posts[::-1]
        newer = sum(p.id >= request.offset_id if request.offset_id else p.date >= request.offset_date for p in history)
        start = newer + request.add_offset
        page = history[max(0, start) : max(0, start + request.limit)][-self.page :]
        self.served += len(page)
        return types.messages.ChannelMessages(
            pts=1, count=len(history), messages=page, topics=[], chats=[CHANNEL], users=[]
        )


@pytest.fixture
def transport(monkeypatch, tmp_path):
    fake = Transport()

    async def connect(client):
        client._real_sender, client._sender = client._sender, fake

    async def disconnect(client):
        client.session.close()

    monkeypatch.setattr(TelegramClient, "connect", connect)
    monkeypatch.setattr(TelegramClient, "disconnect", disconnect)
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path / "config" / name)
    monkeypatch.setattr("telethon.requestiter.RequestIter.wait_time", 0, raising=False)
    return fake


@pytest.fixture
def monitor():
    with Monitor(telegram_api_id=1, telegram_api_hash=API_HASH, topics=[]) as monitor:
        with pytest.warns(tonewatch.TonewatchWarning, match="telegram.org/tos/content-licensing"):
            monitor.add("https://t.me/TarnbyWire", SourceOptions(since="2024-01-01"))
        yield monitor


def titles(monitor):
    return monitor.export("articles")["title"].to_list()


def test_a_flood_wait_keeps_what_was_read_and_feeds_go_on(monitor, transport, server, skip_ahead):
    transport.posts, transport.flood_after, transport.page = [post(n) for n in range(1, 251)], 150, 75
    monitor.add("@another_channel")
    monitor.add(server.serve("/feed", rss()))
    assert monitor.fetch().added == 150
    assert monitor.sources.health()["health"].to_list()[:2] == ["waiting", "waiting"]
    server.serve("/feed", rss(item("Port reopens")))
    assert (monitor.fetch().added, transport.resolved) == (1, 1)
    transport.flood_after = None
    skip_ahead(86_401)
    fetched = monitor.fetch()
    assert (fetched.added, [source.location for source in fetched.failed]) == (100, ["@another_channel"])


def test_resuming_skips_nothing_despite_gaps_and_a_limit(monitor, transport, monkeypatch):
    monkeypatch.setattr(telegram, "POSTS_PER_POLL", 100)
    transport.posts = [post(10)]
    monitor.fetch()
    transport.posts += [post(11 + 3 * n) for n in range(250)]
    assert [monitor.fetch().added for _ in range(4)] == [100, 100, 50, 0]
    assert titles(monitor) == [p.message for p in transport.posts]
    assert transport.resolved == 1


def test_backfill_from_a_date_and_then_from_an_earlier_one(monitor, transport):
    transport.posts = [post(n) for n in range(1, 73)]
    monitor.add("@tarnbywire", SourceOptions(since="2024-01-03"))
    assert [monitor.fetch().added for _ in range(2)] == [25, 0]
    monitor.add("telegram:tarnbywire", SourceOptions(since="2024-01-02"))
    assert monitor.fetch().added == 24


def test_albums_formatting_forwards_and_service_messages(monitor, transport):
    rich = types.RichMessage(
        [
            types.PageBlockParagraph(
                types.TextConcat([types.TextPlain("Rich "), types.TextBold(types.TextPlain("post"))])
            )
        ],
        [],
        [],
    )
    transport.posts = [
        types.MessageService(1, types.PeerChannel(77), MONDAY, action=types.MessageActionChannelCreate("Tarnby Wire")),
        *(
            post(number, text, grouped_id=9)
            for number, text in ((2, ""), (3, "Harbour in pictures"), (4, "Another caption"))
        ),
        post(5, "Oil slumps", entities=[types.MessageEntityBold(4, 6)], fwd_from=types.MessageFwdHeader(MONDAY)),
        post(6, "", rich_message=rich),
    ]
    for _ in range(2):
        assert not monitor.fetch().failed
        rows = monitor.export("articles")
        assert rows["title", "forwarded"].rows() == [
            ("Harbour in pictures", False),
            ("Oil slumps", True),
            ("Rich post", False),
        ]
    assert rows["outlet", "url"].row(0) == ("Tarnby Wire", "https://t.me/tarnbywire/3")


def test_an_edit_is_rescored_only_when_its_text_changed(monitor, transport, tiny_finbert):
    done = []
    for edit, text in enumerate(["profits soar", "profits soar", "profits collapse"]):
        transport.posts = [post(1, text, edit_date=MONDAY + timedelta(edit))]
        monitor.fetch()
        with Monitor(tone_model=tiny_finbert, topics=[]) as scoring:
            done.append(scoring.score().done)
            scores = scoring.export("articles")["score"]
    assert done == [1, 0, 1]
    assert titles(monitor) == ["profits collapse"]
    assert scores[0] < -0.8


def test_credentials_and_the_login_file_stay_private(monitor, transport):
    transport.posts = [post(1)]
    monitor.fetch()
    (login,) = Path("config").rglob("*.session")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (login, login.parent)] == [0o600, 0o700]
    assert API_HASH not in repr(monitor.settings)
    assert not any(API_HASH.encode() in file.read_bytes() for file in Path().glob("tonewatch.db*"))
    with Monitor() as without_credentials:
        assert "TONEWATCH_TELEGRAM_API_ID" in without_credentials.fetch().failed[0].last_error


MESSAGES = [
    {"id": 1, "type": "service", "date": "2024-01-01T00:00:00", "text": ""},
    {
        "id": 2,
        "type": "message",
        "date": "2024-01-01T05:00:00",
        "date_unixtime": "1704074400",
        "text": ["Oil ", {"type": "bold", "text": "slumps"}, " 5%"],
    },
    {"id": 3, "type": "message", "date": "2024-01-01T06:00:00", "forwarded_from": None, "text": "Older format"},
    {
        "id": 4,
        "type": "message",
        "date": "2024-01-01T07:00:00",
        "rich_message": {"blocks": [{"type": "heading", "text": "Rich"}, {"text": ["po", {"text": "st"}]}]},
    },
    {"id": 5, "type": "unsupported"},
]
CHAT = {"name": "Tarnby Wire", "type": "public_channel", "id": 77, "messages": MESSAGES}
PRIVATE = {"name": "Home", "type": "personal_chat", "id": 1, "messages": [{**MESSAGES[2], "text": "Private words"}]}


@pytest.mark.parametrize("export", [CHAT, {"about": "", "chats": {"list": [PRIVATE, CHAT]}}])
def test_desktop_exports_meet_the_live_channel(monitor, transport, export):
    Path("result.json").write_text(json.dumps(export, indent=1))
    added = monitor.add("result.json")
    assert [row.row for row in added.unreadable] == [5]
    transport.posts = [post(2, "Oil slumps 5%")]
    assert monitor.fetch().added == monitor.add("result.json").added == 0
    rows = monitor.export("articles").select("title", pl.col("published").dt.hour(), "forwarded").rows()
    assert rows == [("Oil slumps 5%", 2, False), ("Older format", 6, True), ("Rich post", 7, False)]


def test_an_export_s_control_characters_and_stray_bytes_cost_nothing_else():
    written = b"Caf\xc3\xa9 \\x01won\xe2\x80\x99t \xff close C:\\\\x41"
    export = json.dumps(CHAT | {"messages": [MESSAGES[2]]}).encode().replace(b"Older format", written)
    (only,), _ = read_export(export, "result.json")
    assert only.title == "Caf\u00e9 \x01won\u2019t \ufffd close C:\\x41"


def test_a_whole_account_s_export_says_what_it_lacks():
    def account(chat):
        return json.dumps({"about": "", "chats": {"list": [PRIVATE]}, "left_chats": {"list": [chat]}}).encode()

    with pytest.warns(tonewatch.TonewatchWarning, match="only the posts that you made"):
        assert len(read_export(account(CHAT), "result.json")[0]) == 3
    with pytest.raises(tonewatch.InputError, match="Export chat history"):
        read_export(account(CHAT | {"messages": []}), "result.json")


def test_two_fetches_take_turns_at_the_login(monitor, transport, monkeypatch):
    transport.posts = [post(1)]
    other = FileLock(telegram.login_file().with_suffix(".lock"), thread_local=False)
    other.acquire()
    monkeypatch.setattr(telegram, "LOGIN_PATIENCE", 0)
    with pytest.warns(tonewatch.TonewatchWarning, match="left for the next fetch"):
        assert not monitor.fetch().failed
    monkeypatch.setattr(telegram, "LOGIN_PATIENCE", 30)
    threading.Timer(0.2, other.release).start()
    assert monitor.fetch().added == 1


def test_three_wrong_login_codes_are_a_clear_error(transport, monkeypatch):
    def answer(request):
        if isinstance(request, functions.auth.SendCodeRequest):
            return types.auth.SentCode(types.auth.SentCodeTypeApp(5), "hash")
        if isinstance(request, functions.auth.SignInRequest):
            raise errors.PhoneCodeInvalidError(request)
        raise errors.AuthKeyUnregisteredError(request)

    monkeypatch.setattr(transport, "answer", answer)
    monkeypatch.setattr("builtins.input", lambda prompt: "15550100" if "phone" in prompt else "00000")
    with pytest.raises(tonewatch.InputError, match="3 consecutive sign-in attempts"):
        asyncio.run(telegram.log_in((1, API_HASH)))


def test_the_authors_dataset_brings_its_scores_and_relevances():
    number = pl.int_range(300)
    positive = (number * 37 % 67) / 100
    pl.select(
        channel=pl.lit("wire"), id=number, date_unix=1_704_067_200 + number // 2 * 20_000, positive=pl.when(number > 0).then(positive),
        neutral=0.7 - positive, negative=0.3, economics_finance_and_markets=(number % 5) / 5, crypto_and_blockchain=0.5,
    ).write_csv("dataset.csv")  # fmt: skip
    with Monitor("dataset.db") as monitor:
        assert [monitor.add("dataset.csv").added for _ in range(2)] == [300, 0]
        assert monitor.run().fit.topics == ["crypto_and_blockchain", "economy"]
        assert monitor.export("scores").filter(topic="economy")["score", "weight"].row(0) == pytest.approx((0.07, 0.2))
