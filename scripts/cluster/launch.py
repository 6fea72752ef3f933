"""Start a Dask cluster, run evalstream on it, and stop it.

    launch.py node                                  -- eval.yaml --out results
    launch.py ssh --hosts gpu1,gpu2 --interface ib0 -- eval.yaml --out results
    sbatch -N 4 --gpus-per-node 8 --wrap 'python launch.py slurm --interface ib0 -- eval.yaml --out results'

What follows `--` goes to `evalstream run`, whose exit status this returns. Every node needs this Python environment,
this script, the current folder and the data at the same paths. `node` listens on loopback only. The others listen on
--interface, with TLS, and admit only those who can read a key that is made for the run.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client, Security

from evalstream.engine import gpu

DAEMON = [sys.executable, str(Path(__file__).resolve().with_name("daemon.py"))]
TLS_FILES = ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
ANNOUNCEMENT = "evalstream-workers"


def main():
    options, run_arguments = parse()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".evalstream-cluster-", dir=".")))
        key = None if options.mode == "node" else make_key(folder.resolve())
        settings = gpu.environment() | {f"DASK_DISTRIBUTED__COMM__TLS__{name}": key for name in TLS_FILES if key}
        # They go in the command, since ssh passes on no environment.
        env = ["env", *(f"{name}={value}" for name, value in settings.items())]
        common = ["--interface", options.interface, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        deadline, listing = time.monotonic() + options.wait, folder.resolve() / "scheduler.json"

        listening = ["--protocol", "tls" if key else "tcp", "--port", "0", "--scheduler-file", listing]
        command = [*env, *DAEMON, "scheduler", *listening, *common]
        daemons = [stack.enter_context(running(command))]
        address = wait_for("the scheduler", lambda: address_in(listing), daemons, deadline)

        kind = ["cpu", str(options.cpu_workers)] if options.cpu_workers else ["gpu"]
        command = [*env, *DAEMON, *kind, address, "--death-timeout", "60", *common]
        launches = [(stack.enter_context(running(one)), nodes) for one, nodes in on_nodes(options, command)]
        daemons += [process for process, _ in launches]
        expected = sum(announced(process) for process, nodes in launches for _ in range(nodes))

        security = Security(tls_ca_file=key, tls_client_cert=key) if key else None
        with Client(address, security=security) as client:
            wait_for(f"{expected} workers", lambda: len(client.nthreads()) >= expected, daemons, deadline)
        device = "cpu" if options.cpu_workers else "gpu"
        command = [
            sys.executable,
            "-m",
            "evalstream",
            "run",
            *run_arguments,
            "--scheduler",
            address,
            "--device",
            device,
        ]
        run = stack.enter_context(subprocess.Popen(command, env=os.environ | settings))
        stack.callback(run.terminate)
        sys.exit(run.wait())


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["node", "ssh", "slurm"])
    parser.add_argument("--hosts", help="for ssh: the workers' hosts, separated by commas")
    parser.add_argument("--interface", help="for ssh and slurm: the network interface between the nodes, such as ib0")
    parser.add_argument("--cpu-workers", type=int, metavar="N", help="N on each node, in place of one for each GPU")
    parser.add_argument("--wait", type=float, default=300, help="seconds for the cluster to start (300)")
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, run_arguments = parser.parse_args(sys.argv[1:cut]), sys.argv[cut + 1 :]
    if not run_arguments:
        parser.error("give the config after `--`")
    if (options.mode == "node") != (options.interface is None):
        parser.error("ssh and slurm need --interface, and node takes none")
    if (options.mode == "ssh") != (options.hosts is not None):
        parser.error("--hosts goes with ssh")
    if options.mode == "slurm" and "SLURM_JOB_NUM_NODES" not in os.environ:
        parser.error("run this inside an allocation, from sbatch or salloc")
    options.interface = options.interface or "lo"
    return options, run_arguments


def on_nodes(options, command):
    """Return the commands that run `command` once on every node, each with the number of nodes that it covers."""
    if options.mode == "ssh":
        remote = f"cd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(command)}"
        return [(["ssh", "-T", "-o", "BatchMode=yes", "--", host, remote], 1) for host in options.hosts.split(",")]
    if options.mode == "slurm":
        nodes = int(os.environ["SLURM_JOB_NUM_NODES"])
        step = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--whole", "--cpu-bind=none"]
        return [(["srun", *step, "--input=all", "--kill-on-bad-exit=0", *command], nodes)]
    return [(command, 1)]


def make_key(folder):
    """Dask runs any code that it is sent, so a cluster on a network must know who is calling."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "365", "-subj", "/CN=evalstream"]
    try:
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: cannot make the cluster's key with openssl: {error}")
    key.write_text(key.read_text() + certificate.read_text())
    return str(key)


@contextmanager
def running(command):
    """A daemon stops when its standard input closes, which reaches it through ssh and srun, even after kill -9."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.stdin.close()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.terminate()


def announced(process):
    """Return how many workers one more node is starting."""
    for line in process.stdout:
        if line.startswith(ANNOUNCEMENT):
            return int(line.split()[1])
    sys.exit(f"Error: a node started no workers: {shlex.join(process.args)}")


def address_in(listing):
    try:
        return json.loads(listing.read_text())["address"]
    except (OSError, ValueError):
        return None


def wait_for(what, ready, daemons, deadline):
    while not (answer := ready()):
        if time.monotonic() > deadline or any(process.poll() is not None for process in daemons):
            sys.exit(f"Error: {what} did not start.")
        time.sleep(0.1)
    return answer


if __name__ == "__main__":
    main()
