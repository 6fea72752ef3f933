"""Run one of Dask's commands until standard input closes. launch.py starts this on every node.

daemon.py scheduler ARGUMENTS | daemon.py gpu ARGUMENTS | daemon.py cpu WORKERS ARGUMENTS
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from evalstream.engine import gpu
from evalstream.engine.placement import cores


def dask_command(kind, *arguments):
    """Return the command, and the number of workers that it starts."""
    if kind == "scheduler":
        return ["scheduler", *arguments], 0
    if kind == "cpu":
        workers = int(arguments[0])
        threads = max(1, cores() // workers)
        return ["worker", "--nworkers", str(workers), "--nthreads", str(threads), *arguments[1:]], workers
    if not gpu.is_usable():
        sys.exit(f"Error: {os.uname().nodename} has no GPU or no RAPIDS. {gpu.INSTALL}")
    return ["cuda", "worker", "--nthreads", str(gpu.READERS), "--rmm-async", *arguments], gpu.visible_gpus()


def interrupt_at_end_of_input():
    while os.read(0, 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main():
    command, workers = dask_command(*sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    environment = {"DASK_LOGGING__DISTRIBUTED": "warning", **os.environ}
    streams = {"stdin": subprocess.DEVNULL, "stdout": sys.stderr}
    dask = subprocess.Popen([sys.executable, "-m", "dask", *command], env=environment, **streams)
    try:
        print("evalstream-workers", workers, flush=True)
        threading.Thread(target=interrupt_at_end_of_input, daemon=True).start()
        sys.exit(dask.wait())
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        dask.terminate()
        with suppress(subprocess.TimeoutExpired):
            dask.wait(15)
        dask.kill()  # its workers end with it


if __name__ == "__main__":
    main()
