"""The registered model. MLflow stores this file as source, so nothing is pickled."""

from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from recfunnel.components.funnel import Funnel
from recfunnel.serving import batch


class FunnelModel(PythonModel):
    """`recfunnel recommend` on a pandas frame. The signature fills in the params `n` and `at`."""

    def load_context(self, context: PythonModelContext) -> None:
        self.funnel = Funnel.load(Path(context.artifacts["bundle"]))

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        users = pl.from_pandas(model_input)
        return batch.recommend(self.funnel, users, params["n"], params["at"] or None).to_pandas()


set_model(FunnelModel())
