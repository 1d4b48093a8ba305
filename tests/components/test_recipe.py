import pytest

from recfunnel.components.config.recipe import recipe_of, with_recipe
from tests.components.training import BARE

CONFIG = BARE.updated(items={"path": "items.csv", "numeric": ["price"]})
OTHER_RECIPES = [
    {"recall": {"width": 8}},
    {"items": {"numeric": []}},
    {"users": {"path": "users.csv", "numeric": ["age"]}},
    {"events": {"context": ["device"]}},
    {"serving": {"exclude": "none"}},
    {"rerank": {"diversity": 0.5}},
]
ELSEWHERE = {"events": {"path": "new.csv"}, "items": {"path": "new.tsv"}, "gates": {"min_users": 5}}


def test_paths_gates_and_spelled_out_defaults_are_no_part_of_a_recipe():
    assert recipe_of(CONFIG.updated(**ELSEWHERE, training={"seed": 0})) == recipe_of(CONFIG)


@pytest.mark.parametrize("change", OTHER_RECIPES)
def test_a_recipe_can_be_taken_over_with_nothing_else(change):
    other, moved = CONFIG.updated(**change), CONFIG.updated(**ELSEWHERE)
    assert recipe_of(other) != recipe_of(CONFIG)
    assert with_recipe(moved, other) == other.updated(**ELSEWHERE)
    assert with_recipe(other.updated(**ELSEWHERE), CONFIG) == moved
