import pytest

from recfunnel.components.errors import UserError

LOG = {
    "log.csv": """user_id,item_id,timestamp,rating,Event Type,liked,code
u,a,2024-01-01,5,click,yes,C1
u,b,2024-02-01,3.5,buy,no,007
u,c,2024-03-01,10,Click,no,7
u,d,2024-04-01,,,no,
"""
}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("rating >= 4", "ac"),
        ("not rating >= 4", "b"),
        ("4 <= rating < 10", "a"),
        ("rating * 2 - 3 == 7", "a"),
        ("rating > -1", "abc"),
        ("rating == ''", "d"),
        ("event_type == 'click'", "a"),
        ("`Event Type` != 'click'", "bcd"),
        ("event_type = 'buy' OR rating IN (5, 10)", "abc"),
        ("event_type in ('buy')", "b"),
        ("event_type not in ['click', 'buy'] and rating != ''", "c"),
        ("liked or code == '007'", "ab"),
        ("liked == False", "bcd"),
        ("not code.startswith('C')", "bcd"),
        ("timestamp >= '2024-03-01'", "cd"),
    ],
)
def test_a_filter_keeps_the_rows_that_meet_it(load, where, kept):
    assert "".join(load(LOG, {"where": where}).events["item_id"]) == kept


def test_a_label_may_be_a_condition(load):
    events = load(LOG, {"label": "rating >= 4", "disliked": "rating < 4", "where": "rating != ''"}).events
    assert events.select("clicked", "disliked").rows() == [(True, False), (False, True), (True, False)]


def test_an_empty_cell_is_neither_a_click_nor_a_skip(load):
    with pytest.raises(UserError, match=r"'rating >= 4' cannot be used in 1 .* row 5"):
        load(LOG, {"label": "rating >= 4"})


def test_a_column_may_be_named_like_a_condition(load):
    log = {"log.csv": "user_id,item_id,timestamp,Clicked (1=yes)\nu,a,1,0\n"}
    assert load(log, {"label": "Clicked (1=yes)"}).events["clicked"].to_list() == [False]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("ratin >= 4", "Did you mean 'rating'"),
        ("rating => 4", "not well formed"),
        ("code > 4", "'C1' in log.csv row 2 is not a number"),
        ("rating", "'5' in log.csv row 2 is not true or false"),
        ("rating is None", "tested with == ''"),
        ("timestamp > 'spring'", "'spring' is not a time"),
        ("rating > '4'", "takes no quotation marks"),
        ("rating in ()", "stands where a column should"),
        ("rating > 9 ** 9", "stands where a column should"),
        ("not " * 3000 + "liked", "not well formed"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(load, where, message):
    with pytest.raises(UserError, match=message):
        load(LOG, {"where": where})


@pytest.mark.parametrize("where", ["open('{path}', 'w') == 1", "code in (SELECT code FROM read_csv('{log}'))"])
def test_a_condition_runs_no_code_and_reads_no_file(load, tmp_path, where):
    with pytest.raises(UserError, match="cannot use the condition"):
        load(LOG, {"where": where.format(path=tmp_path / "made", log=tmp_path / "log.csv")})
    assert not (tmp_path / "made").exists()
