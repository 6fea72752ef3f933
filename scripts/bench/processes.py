"""`evalstream run` as a whole process, at one size and at ten times that: its time and its peak memory."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from bench import data
from bench.files import ONE_MODEL
from bench.harness import Case


def cases(settings):
    rows = settings.rows(4e8, 2e7)
    files = 40 if settings.device == "gpu" else 2
    source, config = data.logs(settings, rows, files), settings.folder / "default-metrics.yaml"
    config.write_text(json.dumps(ONE_MODEL))
    for count in (100, 1000) if settings.device == "gpu" else (10, 100):
        last = {}
        command = ["run", config, "--data", data.repeated(source, count), "--device", settings.device, "--json"]
        total = rows // files * count
        yield Case(
            f"the default binary metrics, {total:.0e} rows",
            lambda c=command, last=last: _run(c, settings, last),
            size=total,
            note=lambda last=last: last["note"],
        )


def _run(command, settings, last):
    before = peak = _gpu_memory(settings)
    held = 0
    with subprocess.Popen([sys.executable, "-m", "evalstream", *map(str, command)], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            held = max(held, _host_memory(process.pid))
            peak = max(peak, _gpu_memory(settings))
            time.sleep(0.005)
        result = json.load(process.stdout)
    last["note"] = f"peak memory {held / 2**20:.2f} GiB on the host"
    if settings.device == "gpu":
        last["note"] += f" and {(peak - before) / 2**30:.2f} GiB on the GPU"
    return result["metrics"][0]["value"]


def _host_memory(pid):
    """In KiB. `ru_maxrss` would count the peak of this process too."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def _gpu_memory(settings):
    if settings.device == "cpu":
        return 0
    free, total = settings.xp.cuda.runtime.memGetInfo()
    return total - free
