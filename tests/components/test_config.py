from pathlib import Path

import pytest

from recfunnel.components.config import load_config
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.errors import UserError

EXAMPLES = Path(__file__).parents[2] / "examples"
EVENTS = '[events]\npath = "events.csv"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "recfunnel.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "recfunnel.toml")

    return load


def test_only_the_events_path_is_needed(load):
    config = load("\ufeff" + EVENTS)
    assert (config.events.user, config.events.label, config.items) == ("user_id", None, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "events: Field required"),
        ("[events", "not valid TOML"),
        (EVENTS + 'lable = "x"', "events: unknown key 'lable'; did you mean 'label'"),
        (EVENTS + "[item]", "unknown key 'item'; did you mean 'items'"),
        (EVENTS + 'context = "device"', r'events.context: .* list, such as \["a"\]'),
        (EVENTS + 'label = "y"\ncontext = ["y"]', "'y' is named twice"),
        (EVENTS + 'dwell = "ms"\ncontext = ["ms"]', "'ms' is not known at request time"),
        (EVENTS + '[items]\npath = "i"\nnumeric = ["a"]\nlists = ["a"]', "items: .*'a' is named twice"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_a_missing_config_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read the config .*absent\.toml"):
        load_config(tmp_path / "absent.toml")


def test_the_movielens_example_reads_files_of_that_shape(tmp_path):
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\r\n1,9,4.0,964000000\r\n")
    (tmp_path / "movies.csv").write_text('movieId,title,genres\r\n9,"Ferry, The (1990)",Drama|War\r\n')
    dataset = load_dataset(load_config(EXAMPLES / "movielens/recfunnel.toml"), tmp_path)
    assert dataset.events.rows() == [("1", "9", 964000000, True)]
    assert dataset.items.rows() == [("9", ["Drama", "War"], "Ferry, The (1990)")]


def test_the_kuairand_example_reads_files_of_that_shape(tmp_path):
    config = load_config(EXAMPLES / "kuairand/recfunnel.toml")

    def write(name, row):
        (tmp_path / name).write_text(f"{','.join(row)}\n{','.join(row.values())}\n")

    log = ["user_id", "video_id", "time_ms", "is_click", "play_time_ms", "tab"]
    write("log_standard_1_pure.csv", dict.fromkeys(log, "1"))
    write("log_random_1_pure.csv", dict.fromkeys(log, "0"))
    users, items = config.users, config.items
    write("user_features_pure.csv", dict.fromkeys(["user_id", *users.categorical, *users.numeric], "1"))
    video = dict.fromkeys(["video_id", *items.categorical, *items.numeric], "1")
    write("video_features_basic_pure.csv", video | {"tag": '"3,4"'})
    dataset = load_dataset(config, tmp_path)
    assert dataset.events["item_id"].to_list() == ["1"]
    assert dataset.items["tag"].to_list() == [["3", "4"]]
