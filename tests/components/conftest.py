import pytest

from recfunnel.components.features.corpus import Corpus
from recfunnel.components.funnel import Funnel
from recfunnel.components.steps import run_all


@pytest.fixture(scope="session")
def shop_config(small_shop):
    return small_shop.config().updated(serving={"recall_candidates": 100, "prerank_candidates": 30})


@pytest.fixture(scope="session")
def corpus(small_shop, shop_config):
    return Corpus.build(small_shop.dataset(), shop_config)


@pytest.fixture(scope="session")
def bundle_folder(small_shop, shop_config, tmp_path_factory):
    return run_all(small_shop.dataset(), shop_config, tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="session")
def funnel(bundle_folder):
    return Funnel.load(bundle_folder)
