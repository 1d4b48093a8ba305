"""Prints the milliseconds that DeepCTR-Torch's DeepFM takes to `predict` each slate of a file.

python -m benchmarks.peers.time_deepfm TASK SLATES
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd

from benchmarks.peers.run_deepfm import encode, new_model
from benchmarks.peers.task import REQUEST, Task

if __name__ == "__main__":
    task, asked = Task(Path(sys.argv[1]), Path()), pd.read_csv(sys.argv[2], dtype=str)
    inputs = encode(task, pd.concat([asked, task.events], ignore_index=True))
    model, times = new_model(inputs), []
    for rows in asked.groupby(REQUEST).indices.values():
        slate = {name: codes[rows] for name, codes in inputs.items()}
        began = time.perf_counter()
        model.predict(slate, batch_size=len(rows))
        times.append(1000 * (time.perf_counter() - began))
    print(json.dumps(times))
