"""Prints the seconds that numba spends on the kernels of a training. Run it with an empty NUMBA_CACHE_DIR."""

import tempfile
from pathlib import Path

from numba.core.event import install_timer

from recfunnel.components.simulator import Shop
from recfunnel.components.steps import run_all

if __name__ == "__main__":
    shop = Shop(users=200, items=80)
    config = shop.config().updated(**{model: {"max_epochs": 1} for model in ("recall", "teacher", "clicks", "student")})
    with tempfile.TemporaryDirectory() as folder, install_timer("numba:compiler_lock", print):
        run_all(shop.dataset(), config, Path(folder))
