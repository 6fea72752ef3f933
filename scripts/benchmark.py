"""Time evalstream beside its peers, check that their answers agree, and print the ratios.

    uv run --with-requirements scripts/bench/peers.txt scripts/benchmark.py cpu-files cpu-arrays startup
    uv run --with-requirements scripts/bench/peers.txt --extra cu13 scripts/benchmark.py gpu-arrays gpu-files

evalstream goes through its public interface with validation on; peers run with their checks off. The exit status is 1
if any answers disagree or a case breaks.
"""

import argparse
import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.harness import Settings, run_cases

SUITES = {
    "gpu-arrays": ("arrays", "gpu"),
    "gpu-text": ("text", "gpu"),
    "gpu-files": ("gpu_files", "gpu"),
    "gpu-csv": ("text_files", "gpu"),
    "gpu-growth": ("processes", "gpu"),
    "cpu-arrays": ("arrays", "cpu"),
    "cpu-text": ("text", "cpu"),
    "cpu-files": ("cpu_files", "cpu"),
    "cpu-csv": ("text_files", "cpu"),
    "cpu-growth": ("processes", "cpu"),
    "startup": ("startup", "cpu"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this")
    parser.add_argument("--seconds", type=float, default=1, help="repeat each contender for about this long")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    arguments = parser.parse_args()
    os.environ.setdefault("RUST_MIN_STACK", str(2**26))  # rapidstats' bootstrap can overflow its threads' stacks
    sound = True
    with tempfile.TemporaryDirectory() as scratch:
        for suite in arguments.suites:
            module, device = SUITES[suite]
            folder = arguments.folder or Path(scratch)
            settings = Settings(device, arguments.scale, arguments.seconds, folder, re.compile(arguments.only))
            sound &= run_cases(suite, import_module(f"bench.{module}").cases(settings), settings)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
