"""The launchers, with stand-ins for ssh and srun that run their command on this machine."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from evalstream import evaluate
from evalstream.engine import gpu
from runs import assert_same, on, start, until, write_days

SCRIPTS = Path(__file__).parents[2] / "scripts/cluster"
STAND_INS = {
    "ssh": """
options, (host, command) = sys.argv[1:-2], sys.argv[-2:]
assert options[-1] == "--" and host in ("one", "two")
sys.exit(subprocess.call(command, shell=True, cwd="/"))
""",
    "srun": """
flags = dict(argument.partition("=")[::2] for argument in sys.argv[1 : sys.argv.index("env")])
tasks = [subprocess.Popen(sys.argv[sys.argv.index("env") :]) for _ in range(int(flags["--ntasks"]))]
sys.exit(max(task.wait() for task in tasks))
""",
}

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"), reason="needs Linux and openssl"
)


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, code in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!{sys.executable}\nimport subprocess, sys\n{code}")
        (tmp_path / "bin" / name).chmod(0o755)
    write_days(tmp_path / "days", range(4))
    gates = [{"metric": "auc", "at_least": 0.99}]
    (tmp_path / "eval.yaml").write_text(json.dumps({**on(partition_rows=200), "data": "days", "gates": gates}))
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "SLURM_JOB_NUM_NODES": "2"}

    def launch(*options):
        return start(SCRIPTS / "launch.py", *options, "--", "eval.yaml", "--json", cwd=tmp_path, env=environment)

    return launch


def check(process, tmp_path):
    """The daemons share the launcher's standard error, so `communicate` also waits for all of them to end."""
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 3, errors
    assert_same(json.loads(output), evaluate(tmp_path / "eval.yaml"))
    assert not list(tmp_path.glob(".evalstream-cluster-*"))
    return json.loads(output)["run"]["engine"]


def test_one_node(device, launch, tmp_path):
    engine = check(launch("node", *(["--cpu-workers", "1"] if device == "cpu" else [])), tmp_path)
    assert engine.startswith("1 CPU" if device == "cpu" else f"{gpu.visible_gpus()} GPU")


@pytest.mark.parametrize("mode", [["ssh", "--hosts", "one,two"], ["slurm"]], ids=["ssh", "slurm"])
def test_two_nodes(mode, launch, tmp_path):
    assert check(launch(*mode, "--interface", "lo", "--cpu-workers", "1"), tmp_path) == "2 CPU workers"


def test_a_node_listens_on_loopback_and_ends_with_a_killed_launcher(launch):
    process = launch("node", "--cpu-workers", "1")
    try:
        launcher = psutil.Process(process.pid)
        until(lambda: len(launcher.children()) == 3)  # the scheduler, the node, and now the run
        links = [link for one in launcher.children(recursive=True) for link in one.net_connections()]
    finally:
        process.kill()
    process.communicate(timeout=120)
    assert {link.laddr.ip for link in links if link.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.skipif(gpu.is_usable(), reason="this node has a GPU")
def test_a_node_without_a_card(launch):
    process = launch("node")
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, "has no GPU or no RAPIDS" in errors) == (1, True)


def test_a_seeded_kill():
    process = start(SCRIPTS / "kills.py", "--kills", "1", "--seed", "1")
    output, errors = process.communicate(timeout=300)
    assert (process.returncode, "1 of 1 kills" in output) == (0, True), output + errors
