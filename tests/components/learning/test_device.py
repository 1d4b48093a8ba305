import pytest
import torch

from recfunnel.components.errors import UserError
from recfunnel.components.steps import run_all


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused_before_any_work(small_shop, shop_config, tmp_path):
    with pytest.raises(UserError, match="finds no GPU"):
        run_all(small_shop.dataset(), shop_config.updated(compute={"device": "cuda"}), tmp_path)
    assert not list(tmp_path.iterdir())
