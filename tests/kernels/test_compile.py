"""Every .cu file compiles with NVRTC, which needs no GPU.

A file with macros lists their values in comments, such as `// Variants: SCORE=f16,f32,f64 WEIGHTED=0,1`. Each value of
a line is compiled at least once.
"""

import re

import pytest

from evalstream_kernels.source import OPTIONS, ROOT, program

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")


def variants():
    for path in sorted(ROOT.rglob("*.cu")):
        name = path.relative_to(ROOT).as_posix()
        for line in re.findall(r"^// Variants: (.+)$", path.read_text(), re.MULTILINE) or [""]:
            values = {macro: listed.split(",") for macro, listed in re.findall(r"(\w+)=(\S+)", line)}
            for i in range(max(map(len, values.values()), default=1)):
                macros = {macro: listed[i % len(listed)] for macro, listed in values.items()}
                # The oldest architecture that RAPIDS on CUDA 13 supports, and Hopper.
                for architecture in ("sm_90", "sm_75") if i == 0 else ("sm_90",):
                    label = "-".join([name, *macros.values(), architecture])
                    yield pytest.param(name, macros, architecture, id=label)


def compile_errors(text, architecture):
    _, unit = nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], [])
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}")]
    (status,) = nvrtc.nvrtcCompileProgram(unit, len(options), options)
    # Not bytes: an empty log would be written into the one b" " that the whole process shares.
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(unit)[1])
    nvrtc.nvrtcGetProgramLog(unit, log)
    nvrtc.nvrtcDestroyProgram(unit)
    return None if status == nvrtc.nvrtcResult.NVRTC_SUCCESS else log.decode()


@pytest.mark.parametrize(("name", "macros", "architecture"), list(variants()))
def test_source_compiles(name, macros, architecture):
    assert compile_errors(program(name, macros), architecture) is None


def test_broken_source_is_reported():
    assert "missing" in compile_errors(program("common.cuh", {}) + "__global__ void f() { missing(); }", "sm_90")
