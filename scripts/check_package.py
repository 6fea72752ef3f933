"""Install evalstream as users do, outside the checkout, and run the examples there.

The wheel goes into a clean Python 3.11 and a local git URL into a clean 3.13, so the latter checks the last commit.
Each install is made read-only and is run with no writable home; root runs it as `nobody`. Needs uv and git.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("pipeline/evalstream", "kernels/evalstream_kernels")
OUTPUTS = ("results.json", "results.parquet", "summary.md", "report.html", "state.evalstream")
AUC = 0.9937
"""Of the new model in configs/decision.yaml, by scikit-learn."""
NOBODY = 65534


def output(*command: object, **options) -> str:
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def require(holds: object, fault: str) -> None:
    if not holds:
        raise SystemExit(fault)


def interpreter(version: str, folder: Path) -> Path:
    """Return a copy of that Python, since `nobody` may not enter the home that holds it."""
    pyenv = sorted(Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob(f"versions/{version}.*/bin/python"))
    python = pyenv[-1] if pyenv else version
    output("uv", "venv", "--no-project", "--python", python, folder / "probe", cwd=folder)
    base = Path(output(folder / "probe/bin/python", "-c", "import sys; print(sys.base_prefix)").strip())
    if all(parent.stat().st_mode & 0o001 for parent in (base, *base.parents)):
        return (folder / "probe/bin/python").resolve()
    unwanted = shutil.ignore_patterns("site-packages", "test", "*.a")
    return shutil.copytree(base, folder / "python", symlinks=True, ignore=unwanted) / f"bin/python{version}"


def check(requirement: str, version: str, folder: Path) -> None:
    environment, work = folder / "environment", folder / "work"
    shutil.copytree(ROOT / "configs", work / "configs")
    output("uv", "venv", "--no-project", "--python", interpreter(version, folder), environment, cwd=folder)
    # Copies, so that the change of permissions below does not reach uv's cache.
    output("uv", "pip", "install", "--link-mode=copy", "--python", environment, requirement, cwd=folder)

    installed = environment / f"lib/python{version}/site-packages"
    tracked = output("git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES, cwd=ROOT).splitlines()
    absent = [name for name in tracked if not (installed / name.partition("/")[2]).is_file()]
    require(tracked and not absent, f"The install lacks {absent}.")

    work.chmod(0o777)
    output("chmod", "-R", "a+rX,a-w", environment)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    variables = {"HOME": str(environment), "TMPDIR": str(work), "LD_LIBRARY_PATH": str(folder / "python/lib")}

    def run(config: str, *arguments: str) -> dict:
        command = environment / "bin/evalstream", "run", f"configs/{config}.yaml", "--json", *arguments
        return json.loads(output(*command, cwd=work, env=variables, **user))

    try:
        values = {
            (row["metric"], row["model"]): row["value"]
            for row in run("decision", "--out", "out")["metrics"]
            if not row["slice"]
        }
        require(round(values["auc", "new"], 4) == AUC, f"The AUC is {values['auc', 'new']}, not {AUC}.")
        require(all((work / "out" / name).is_file() for name in OUTPUTS), f"--out lacks one of {OUTPUTS}.")
        require(run("text")["rows"], "The text example, which Numba compiles for, read no rows.")
    finally:
        output("chmod", "-R", "u+w", environment)


def check_extras(wheel: Path, folder: Path) -> None:
    for extra in ("cu12", "cu13"):
        for version in ("3.11", "3.13"):
            target = "--python-version", version, "--python-platform", "x86_64-manylinux_2_28"
            pins = output(
                "uv", "pip", "compile", *target, "-", input=f"evalstream[{extra}] @ {wheel.as_uri()}", cwd=folder
            )
            require(f"dask-cudf-{extra}==" in pins, f"The extra {extra} brings no Dask-cuDF on Python {version}.")


def main() -> None:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        output("uv", "build", "--out-dir", folder, cwd=ROOT)
        (wheel,) = folder.glob("*.whl")
        for requirement, version in ((str(wheel), "3.11"), (f"git+{ROOT.as_uri()}", "3.13")):
            check(requirement, version, folder / version)
            print(f"{requirement} runs on Python {version}.", flush=True)
        check_extras(wheel, folder)
    print(f"The extras resolve. All took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
