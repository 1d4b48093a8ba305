"""The true click rate of each way to recommend in the simulated shop.

    python -m benchmarks.shop [--seeds 3]

Each seed is another shop. A user's list is the top 10 at the end of the log.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from recfunnel.components.candidates import Candidates
from recfunnel.components.evaluation.report import most_popular
from recfunnel.components.features.trends import log_clicks
from recfunnel.components.funnel import Funnel
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.simulator import Shop
from recfunnel.components.steps import run_all

N = 10
BLENDS = [{"click_weight": weight} for weight in (0, 0.5, 1, 2, 4, 8)] + [{"popularity_penalty": 0.5}]


def measure(seed: int, folder: Path) -> dict[str, tuple[float, float]]:
    """The true click rate and the share of the catalogue that is used."""
    shop = Shop(seed)
    funnel = Funnel.load(run_all(shop.dataset(), shop.config(), folder))
    bundle, exclude = funnel.bundle, funnel.bundle.config.serving.exclude
    snapshot, history = bundle.snapshot, bundle.snapshot.histories
    users = np.flatnonzero(history.ends > history.starts)
    query = snapshot.query_at_end(users, np.full(len(users), shop.end))

    def reblended(blend: dict[str, float]) -> Candidates:
        """Over all of recall's candidates, since the student learned the default blend."""
        ranker = Ranker(snapshot.schema, bundle.config.updated(blend=blend)).eval()
        ranker.load_state_dict(bundle.ranker.state_dict())
        return ranker.score(query, bundle.recaller.retrieve(query, 300)).best(N)

    lists = {
        "recent popularity": most_popular(bundle, log_clicks(snapshot.trends[-1]))(query)[:, :N],
        "recall alone": bundle.recaller.retrieve(query, N).best(N).items,
        "funnel": funnel.run(query, N, exclude).items,
    } | {"ranker, {} = {}".format(*blend.copy().popitem()): reblended(blend).items for blend in BLENDS}
    user_ids = snapshot.users.vocabulary.ids(users.repeat(N))
    return {
        name: (
            shop.click_probability(user_ids, snapshot.items.vocabulary.ids(items.ravel()), shop.end).mean(),
            len(np.unique(items)) / snapshot.items.listed.sum(),
        )
        for name, items in lists.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    results = defaultdict(list)
    for seed in range(parser.parse_args().seeds):
        with tempfile.TemporaryDirectory() as folder:
            for name, figures in measure(seed, Path(folder)).items():
                results[name].append(figures)
    means = {name: np.mean(figures, axis=0) for name, figures in results.items()}
    print_table(
        [
            {"": name, "True click rate": f"{rate:.3f}", "Coverage": f"{used:.2f}"}
            for name, (rate, used) in means.items()
        ]
    )


if __name__ == "__main__":
    main()
