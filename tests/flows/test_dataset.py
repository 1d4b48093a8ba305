"""What training reads: the files and the log together."""

import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import UserError
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.fields import Layout
from recfunnel.components.features.judging import rated
from recfunnel.components.log.records import ItemNews
from recfunnel.components.log.store import EventLog
from recfunnel.flows.dataset import with_log
from recfunnel.flows.project import Project
from tests.components.log.records import click, impression, response

START, HOUR = 1_700_000_000, 3600
EVENTS = f"user_id,item_id,timestamp,device\nann,a,{START - 9 * HOUR},phone\nbob,b,{START - 8 * HOUR},phone\n"
ITEMS = "item_id,price,tags,title\na,1,x|y,Apple\nb,2,x,Bean\nc,3,,Corn\n"
USERS = "user_id,country\nann,NZ\nbob,PE\n"
TABLES = """
[items]
path = "items.csv"
numeric = ["price"]
lists = ["tags"]
[users]
path = "users.csv"
categorical = ["country"]
"""


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.write(events=EVENTS, items=ITEMS, users=USERS)
        self.configure(TABLES)
        self.log = EventLog(self.project.log_url)

    def configure(self, more):
        (self.folder / "recfunnel.toml").write_text(f'[events]\npath = "events.csv"\ncontext = ["device"]\n{more}')
        self.project = Project.open(self.folder / "recfunnel.toml")

    def write(self, **files):
        time.sleep(0.02)  # Files are dated by a coarse clock.
        for name, text in files.items():
            (self.folder / f"{name}.csv").write_text(text)

    def files(self):
        return load_dataset(self.project.config, self.project.root)

    def read(self, read_at=None):
        return with_log(self.project, self.files(), read_at)

    def rows(self, user):
        return self.read().events.filter(user_id=user).select("item_id", "clicked", "judged").rows()

    def listed(self):
        ids = pl.Series(list("abcn"))
        return "".join(ids.filter(self.read().is_listed(ids)))

    def item(self, item_id):
        return self.read().items.filter(item_id=item_id).row(0)[1:]

    def visit(self, user, at, clicked=""):
        self.log.add_responses([response(f"{user}{at}", user, "abc", START + at)])
        self.log.add_events([click(user, item, START + at + 1) for item in clicked])

    def close_windows(self):
        self.log.add_events([click("late", "a", START + 99 * HOUR)])


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.log:
        yield site


def test_an_empty_log_or_traffic_with_no_feedback_changes_nothing(site):
    files, read = site.files(), site.read()
    assert (read.fingerprint(), read.read_at) == (files.fingerprint(), 0)
    site.visit("cat", 0)
    assert site.read().fingerprint() == files.fingerprint()

    site.visit("cat", 10, clicked="a")
    before = site.read().fingerprint()
    for hours in range(1, 4):
        site.visit("dan", hours * HOUR)
    assert site.read().fingerprint() == before


def test_a_response_reaches_the_table_whole_once_its_window_has_closed(site):
    asked = {"context": {"device": 7.0, "other": "x"}, "chances": [0.5, 0.25, float("nan")]}
    site.log.add_responses([response("r0", "other", "ab", START - 5, chances=[0.0, 0.0])])
    site.log.add_responses([response("r", "cat", "abc", START, **asked), response("s", None, "abc", START)])
    site.log.add_events([click("cat", "b", START + 9, request_id="r", dwell_ms=800.0)])
    assert site.rows("cat") == [("b", True, False)]
    site.close_windows()
    names = [
        "item_id",
        "timestamp",
        "clicked",
        "judged",
        "request_id",
        "position",
        "dwell_ms",
        "score",
        "context.device",
    ]
    events = site.read().events
    assert events.filter(user_id="cat").select(names).rows() == [
        ("a", START, False, True, "r", 1, None, 0.5, "7"),
        ("b", START, True, True, "r", 2, 800, 0.25, "7"),
        ("c", START, False, True, "r", 3, None, None, "7"),
    ]
    assert events.filter(pl.col("user_id") != "cat").select("user_id", "judged").rows() == [
        ("ann", False),
        ("bob", False),
        ("late", False),
    ]


def test_skips_come_only_from_periods_with_feedback(site):
    site.visit("before", 0)
    for n in range(1, 31):
        site.visit("first", n, clicked="a" * (n % 2))
    for n in range(100, 160):
        site.visit("outage", n)
    for n in range(200, 231):
        site.visit("second", n, clicked="a" * (n % 2))
    site.visit("after", 300)
    site.close_windows()
    skips = site.read().events.filter(~pl.col("clicked"))
    assert dict(skips["user_id"].value_counts().rows()) == {"first": 29 * 3 - 15, "second": 29 * 3 - 15}


def test_a_quiet_site_keeps_its_long_runs_without_a_click(site):
    site.log.add_responses([response(str(n), "cat", "a", START + 60 * n) for n in range(601)])
    site.log.add_events([click("cat", "a", START + 60 * n) for n in range(0, 601, 50)])
    site.close_windows()
    assert len(site.rows("cat")) == 601


def test_reported_impressions_replace_assumed_ones(site):
    site.visit("first", 0, clicked="a")
    site.log.add_responses([response(user, user, "abc", START + 5, "rank") for user in ("ranked", "unreported")])
    site.log.add_responses([response("cat", "cat", "abc", START + 5)])
    for user in ("cat", "ranked", "elsewhere"):
        site.log.add_events([impression(user, item, START + 6, request_id=user) for item in "abb"])
    site.log.add_events([click(user, "b", START + 7) for user in ("cat", "ranked", "elsewhere", "unreported", "cat")])
    assert site.rows("ranked") == [("a", False, False), ("b", True, False)]
    site.close_windows()
    assert site.rows("ranked") == site.rows("elsewhere") == [("a", False, True), ("b", True, True)]
    assert site.rows("cat") == [("a", False, True), ("b", True, True), ("b", True, False)]
    assert site.rows("unreported") == [("b", True, False)]


def test_an_event_in_both_counts_once_and_repeats_stay(site):
    rows = [("a", 0, ""), ("a", 10, ""), ("b", 0, "1"), ("c", 0, "2")]
    lines = "".join(f"cat,{item},{START + at},phone,{id_}\n" for item, at, id_ in rows)
    site.write(events=f"user_id,item_id,timestamp,device,id\n{lines}")
    site.configure('event_id = "id"')
    site.log.add_events([click("cat", "a", START + at) for at in (1, 11, 21, 2 * HOUR)])
    site.log.add_events([click("cat", "b", START + 9 * HOUR, event_id="1"), click("cat", "c", START, event_id="3")])
    assert sorted(item for item, _, _ in site.rows("cat")) == list("aaaabcc")


@pytest.mark.parametrize("exported", ["b", "abc"], ids=["clicks", "impressions"])
def test_an_export_of_the_log_leaves_each_impression_judged_once(site, exported):
    lines = "".join(f"cat,{item},{START + 1},phone,{item == 'b'}\n" for item in exported)
    site.write(events=f"user_id,item_id,timestamp,device,clicked\n{lines}")
    site.configure('label = "clicked"')
    site.visit("cat", 0, clicked="b")
    site.close_windows()
    assert site.rows("cat") == [("a", False, True), ("b", True, True), ("c", False, True)]


def test_each_event_is_in_the_dataset_or_in_the_news_and_a_reading_can_be_repeated(site, tmp_path):
    site.visit("cat", 0, clicked="a")
    site.log.add_events([impression("cat", "n", START + 2)])
    site.log.upsert_items([ItemNews("a", {"price": 5.0}, None), ItemNews("b", {}, True)])
    first = site.read()
    site.log.add_events([click("cat", "b", START - HOUR)])
    site.log.upsert_items([ItemNews("a", {"title": "Pear"}, None), ItemNews("n", {"price": 5.0}, None)])
    assert first.events.filter(user_id="cat")["item_id"].to_list() == ["a", "n"]
    assert site.log.user_news(["cat"], first.read_at, None)["cat"].events == [("b", START - HOUR, True)]
    assert site.read(first.read_at).fingerprint() == first.fingerprint() != site.read().fingerprint()
    first.save(tmp_path / "saved")
    assert Dataset.load(tmp_path / "saved").fingerprint() == first.fingerprint()


def test_an_upsert_overrides_the_row_until_that_row_changes(site):
    site.read()
    site.log.upsert_items(
        [ItemNews("a", {"price": 9.0, "tags": None, "badge": "new"}, None), ItemNews("b", {"price": 8.0}, True)]
    )
    site.log.upsert_users({"ann": {"country": "FJ"}, "cat": {"country": "IS"}})
    assert site.item("a") == (9, None, "Apple", "new")
    assert site.read().users.rows() == [("ann", "FJ"), ("bob", "PE"), ("cat", "IS")]

    site.write(items=ITEMS.replace("Corn", "Maize"), users=USERS.replace("NZ", "AU"))
    assert site.item("a") == (9, None, "Apple", "new")
    assert site.read().users["country"].to_list() == ["AU", "PE", "IS"]

    site.write(items=ITEMS.replace("Apple", "Pear").replace("b,2", "b,4"))
    site.log.upsert_items([ItemNews("a", {"title": "Quince"}, None)])
    assert site.item("a") == (1, ["x", "y"], "Quince", "new")
    site.write(items=ITEMS)
    assert (site.item("a"), site.item("b")) == ((1, ["x", "y"], "Apple", "new"), (2, ["x"], "Bean", None))
    assert site.listed() == "ac"


def test_upserts_outlive_a_change_of_the_columns_kinds(site):
    site.read()
    site.log.upsert_items([ItemNews("a", {"price": 9.0, "tags": ["p", "q"], "title": "7"}, None)])
    site.write(items=ITEMS)
    site.configure('[items]\npath = "items.csv"\nlists = ["title"]')
    assert site.read().items.row(0, named=True) == {"item_id": "a", "title": ["7"], "price": "9", "tags": "p|q"}


def test_items_are_listed_by_the_file_or_an_upsert_whichever_spoke_last(site):
    site.read()
    site.log.add_events([click("cat", "n", START)])
    assert site.listed() == "abc"
    site.log.upsert_items([ItemNews("n", {"price": 4.0}, None), ItemNews("a", {"price": 5.0}, None)])
    assert (site.listed(), site.item("n")) == ("abcn", (4, None, None))
    site.write(items="item_id,price,tags,title\nc,3,,Corn\n")
    assert site.listed() == site.listed() == "cn"
    site.log.upsert_items([ItemNews("a", {}, None), ItemNews("n", {}, True)])
    assert site.listed() == "ac"


def test_upserts_need_no_file(site):
    site.configure("")
    site.log.upsert_items([ItemNews("n", {"title": "Nut"}, None), ItemNews("b", {}, True)])
    site.log.upsert_users({"cat": {}})
    assert site.read().items.rows() == [("a", None), ("b", None), ("n", "Nut")]
    assert site.read().users["user_id"].to_list() == ["ann", "bob", "cat"]
    assert site.listed() == "an"


def test_a_forgotten_user_is_out_of_the_files_too(site):
    site.visit("ann", 0, clicked="a")
    site.log.upsert_users({"ann": {"country": "FJ"}})
    earlier = site.read().read_at
    site.log.forget("ann")
    for read in (site.read(), site.read(earlier)):
        assert_frame_equal(read.events, site.files().events.filter(user_id="bob"))
        assert read.users.rows() == [("bob", "PE")]
    assert pl.read_parquet(site.project.folder("rows") / "users.parquet")["id"].to_list() == ["bob"]

    site.log.add_events([click("ann", "c", time.time())])
    assert site.rows("ann") == [("c", True, False)]
    assert site.read().users.rows() == [("bob", "PE")]

    for user in ("ann", "bob"):
        site.log.forget(user)
    with pytest.raises(UserError, match="forgotten"):
        site.read()


def test_the_files_own_judgement_of_a_row_stands(site):
    events = site.files().events.with_columns(clicked=pl.Series([False, True]), judged=pl.Series([True, False]))
    site.visit("cat", 0, clicked="a")
    assert with_log(site.project, Dataset(events)).events["judged"].to_list() == [True, False, False]


@pytest.mark.parametrize(
    ("max_rows", "kept"), [(12, ["cat", "dan", "eve", "fay"]), (6, ["eve", "fay"]), (3, ["fay"])], ids=str
)
def test_beyond_the_horizon_skips_are_not_read_and_clicks_are(site, max_rows, kept):
    site.configure(f"[log]\nmax_rows = {max_rows}")
    visitors = ["cat", "dan", "eve", "fay"]
    for hours, user in enumerate(visitors):
        site.visit(user, hours * HOUR, clicked="b")
    site.close_windows()
    read = site.read()
    events = read.events.filter(pl.col("user_id").is_in(visitors))
    assert events.filter("clicked")["user_id"].to_list() == visitors
    assert events.filter(~pl.col("clicked"))["user_id"].unique(maintain_order=True).to_list() == kept
    site.visit("gus", 100 * HOUR, clicked="a")
    assert site.read(read.read_at).fingerprint() == read.fingerprint()


@pytest.mark.parametrize(("exclude", "items"), [("clicked", "acef"), ("shown", "cdef")])
def test_old_events_are_read_as_far_as_the_limit_if_they_exclude_an_item(site, exclude, items):
    site.configure(f'[log]\nmax_rows = 2\n[serving]\nexclude = "{exclude}"')
    for at, (event, item) in enumerate(zip([click, impression] * 2 + [click] * 2, "abcdef", strict=True)):
        site.log.add_events([event("cat", item, START + at)])
    assert "".join(item for item, _, _ in site.rows("cat")) == items


def test_clicks_from_files_with_no_skips_count_in_no_click_rate(site):
    site.visit("cat", 0, clicked="a")
    site.close_windows()
    events = site.read().events
    assert events.filter(rated(events, has_impressions=True))["user_id"].to_list() == ["cat"] * 3
    assert not rated(events, has_impressions=False).any()


def test_an_id_saved_as_a_float_is_known_in_both_spellings(site, tmp_path):
    site.configure("")
    site.write(events=EVENTS.replace("ann", "17850.0").replace("bob", "2.0"))
    site.log.add_events([click("17850.0", "b", START), click("17850", "c.0", START + 1)])
    site.log.forget("2.0")
    read = site.read()
    assert read.events.select("user_id", "item_id").rows() == [("17850", "a"), ("17850", "b"), ("17850", "c.0")]

    table = read.events.select("user_id").unique()
    Entities.encode("user", table, Layout(id_count=2, fields={}), read).save(tmp_path / "users")
    assert Entities.load(tmp_path / "users").vocabulary.numbers(["17850.0", "17850", "3.0", None]).tolist() == [
        1,
        1,
        0,
        0,
    ]
