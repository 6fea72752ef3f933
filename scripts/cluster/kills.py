"""Kill runs at seeded random moments, and check that each ends in the uninterrupted run's result.

Each round starts `evalstream run --workers 2 --out --rows` afresh and sends SIGKILL to the client or to a worker,
somewhere between the start of the reading and the publishing of the result. A killed client is then run again. A run
that lost a worker must finish by itself.
"""

import argparse
import json
import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import evalstream

FILES, FILE_ROWS = 8, 12_000
CONFIG = {
    "task": "binary",
    "data": "data",
    "label": "y",
    "prediction": "s",
    "id": "id",
    "metrics": ["auc", "tp", "log_loss"],
    "slices": ["site"],
    "samples": {"review": {"size": 20}},
    "engine": {"partition_rows": 400},
}
CHUNKS = FILES * FILE_ROWS // CONFIG["engine"]["partition_rows"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the first round; the others count up from it")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        config = write_data(Path(scratch))
        expected = evalstream.evaluate(config, overrides={"engine": {"device": "cpu"}}).to_dict()
        kills = equal = 0
        for seed in range(options.seed, options.seed + 2 * options.kills):
            if (same := one_round(seed, config, options.device, expected)) is not None:
                kills, equal = kills + 1, equal + same
            if kills == options.kills:
                break
    print(f"{equal} of {kills} kills ended in the uninterrupted run's result.")
    sys.exit(equal < options.kills)


def write_data(folder):
    (folder / "data").mkdir()
    rng = np.random.default_rng(0)
    for file in range(FILES):
        score, ids = rng.random(FILE_ROWS), file * FILE_ROWS + np.arange(FILE_ROWS)
        rows = {"id": ids, "y": rng.random(FILE_ROWS) < score, "s": score, "site": rng.integers(0, 5, FILE_ROWS)}
        pq.write_table(pa.table(rows), folder / f"data/{file}.parquet", CONFIG["engine"]["partition_rows"])
    (folder / "eval.yaml").write_text(json.dumps(CONFIG))
    return folder / "eval.yaml"


def one_round(seed, config, device, expected):
    """Return whether the result is right, or None if the run was over before the kill."""
    rng, out = random.Random(seed), config.with_name("out")
    victim, chunk, delay = rng.choice(["client", "worker"]), rng.randint(1, CHUNKS), rng.random() * 0.2
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "evalstream", "run", config, "--device", device, "--out", out, "--rows"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL if victim == "client" else None}
    with subprocess.Popen([*command, "--workers", "2"], **quiet) as run:
        # Row files show how far the run is, on a machine of any speed.
        while run.poll() is None and sum(1 for _ in out.glob(".evalstream/rows/*")) < chunk:
            time.sleep(0.02)
        time.sleep(delay)
        try:
            client = psutil.Process(run.pid)
            workers = [child for child in client.children() if "spawn_main" in " ".join(child.cmdline())]
            if (out / "results.json").exists() or not workers:
                return None
            (client if victim == "client" else rng.choice(workers)).kill()
        except psutil.NoSuchProcess:
            return None
    status = subprocess.call(command, stdout=subprocess.DEVNULL) if victim == "client" else run.returncode
    found = {} if status else json.loads((out / "results.json").read_text())
    same = bool(found) and is_same(found, expected, out)
    reused = f", reused {found.get('run', {}).get('reused', 0):.0%}" if victim == "client" else ""
    print(f"seed {seed}: {victim} at chunk {chunk} of {CHUNKS}{reused}: {'same' if same else 'DIFFERENT'}", flush=True)
    return same


def is_same(found, expected, out):
    ids = np.sort(pq.read_table(out / "rows", columns=["id"])["id"])
    pairs = zip(found["metrics"], expected["metrics"], strict=True)
    return (
        all(a["count"] == b["count"] and math.isclose(a["value"], b["value"], rel_tol=1e-9) for a, b in pairs)
        and (found["rows"], found["samples"]) == (expected["rows"], expected["samples"])
        and np.array_equal(ids, np.arange(expected["rows"]))
    )


if __name__ == "__main__":
    main()
