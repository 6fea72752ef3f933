import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest
from rich.cells import cell_len

from evalstream.cli.progress import status
from evalstream.results.terminal import Screen, as_text
from evalstream.results.wording import numbers


@pytest.fixture(scope="module")
def four_models(on_cpu):
    rng = np.random.default_rng(0)
    models = {f"gradient_boosting_v{i}": rng.normal(0, 1 + i, 2000) for i in range(4)}
    data = {"y": rng.normal(size=2000), "region": rng.choice(["north-east", "日本語の地域"], 2000), **models}
    return on_cpu(
        data, task="regression", label="y", models=list(models), slices=["region"], confidence={"replicates": 100}
    )


def test_it_ends_with_the_answer(compared):
    assert repr(compared).splitlines()[-3:] == [
        "new against old: better on auc, log_loss.",
        "1 slice got significantly worse: shop=s7.",
        "Gates: 1 failed, 29 passed.",
    ]


def test_the_weakest_slice_and_the_closest_pass_are_shown(compared):
    lines = repr(compared).splitlines()
    assert lines[lines.index("auc by slice, the weakest first") + 3].startswith("shop=s7 ")
    closest = min(
        (gate for gate in compared.content["gates"] if gate["verdict"] == "pass"), key=lambda gate: gate["low"]
    )
    (passing,) = (line for line in lines if line.startswith("pass"))
    assert f"shop={closest['slice']['shop']} (the closest of 29)" in passing


@pytest.mark.parametrize("width", [80, 100, 200])
def test_four_models_with_intervals_fit_and_lose_no_number(four_models, width):
    text = as_text(four_models.content, Screen(width))
    assert max(map(cell_len, text.splitlines())) <= width
    for row in four_models.content["metrics"]:
        if row["metric"] == "rmse" or not row["slice"]:
            assert f"{row['value']:.4f}" in text
            assert f"[{row['low']:.4f}, {row['high']:.4f}]" in text


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "cp1252", "shift_jis", "utf-8"])
def test_users_text_cannot_drive_the_terminal_or_break_its_encoding(hostile, encoding):
    text = as_text(hostile["classes"].content, Screen(120, encoding))
    assert text.encode(encoding).decode(encoding).replace("\n", "").isprintable()
    assert r"\x1b[2J" in text
    assert ("日本語" if encoding in ("shift_jis", "utf-8") else r"\u65e5") in text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.5, 0.00004, 1.0], ["0.5000", "0.0000", "1.0000"]),
        ([3413, 3034.4, 3876.3], ["3,413", "3,034", "3,876"]),
        ([0.000123], ["0.000123"]),
        ([3e-9], ["3.00e-09"]),
        ([1e300], ["1.00e+300"]),
        ([10**10], ["10,000,000,000"]),
    ],
)
def test_numbers_keep_the_digits_that_matter(values, texts):
    assert numbers(values) == texts


@pytest.mark.parametrize(
    ("done", "total", "seconds", "text"),
    [
        (0, 10, 2.0, "starting, 0:02"),
        (2 * 10**9, 10**10, 20.0, "2.0G of 10.0G rows, 100.0M rows/s, 1:20 left"),
        (500, 10**6, 10.0, "500 of 1.0M rows, 50 rows/s, 5:33:10 left"),
        (1500, None, 3.0, "1.5k rows, 500 rows/s, 0:03 so far"),
        (10, 10, 61.0, "10 rows read, finishing, 1:01 so far"),
    ],
)
def test_progress_gives_the_speed_and_the_time_left(done, total, seconds, text):
    assert status(done, total, seconds) == text


@pytest.fixture
def command(tmp_path):
    (tmp_path / "d.csv").write_text("y,p,g\n1,2,日本\n2,2,é\n", encoding="utf-8")
    (tmp_path / "c.yaml").write_text("{task: regression, data: d.csv, label: y, prediction: p, slices: [g]}")
    return [sys.executable, "-m", "evalstream", "run", tmp_path / "c.yaml", "--device", "cpu"]


def test_piped_output_is_quiet_and_plain_in_any_encoding(command):
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"g=\u65e5\u672c" in done.stdout and b"0.7071" in done.stdout and b"\x1b" not in done.stdout


def test_a_terminal_gets_progress_while_json_stays_clean(command):
    ours, theirs = pytest.importorskip("pty").openpty()
    env, seen = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        with (
            os.fdopen(ours, "rb", buffering=0) as terminal,
            contextlib.suppress(OSError),
        ):  # Linux ends a pty with an error
            while chunk := terminal.read(4096):
                seen += chunk
        assert process.stdout.read().startswith(b'{"task"')
    assert b"2 rows" in seen
    assert b"\x1b[?25h" in seen, "the cursor is back"
