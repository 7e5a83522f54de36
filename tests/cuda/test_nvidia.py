"""What can be held against NVIDIA's own compiler and headers with no card."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cuda_cases import CASES

import tinyhybrid as mx
from tinyhybrid._core.op import as_tuple
from tinyhybrid._core.ops.elementwise import Elementwise
from tinyhybrid._core.spec import Spec
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid.cuda import _driver, _nvrtc
from tinyhybrid.cuda._binders import elementwise
from tinyhybrid.cuda._binders.plan import C_TYPES, kernel_file
from tinyhybrid.cuda._compile import KERNELS, Source
from tinyhybrid.cuda._libraries import cublas, cudnn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the dev extra has these on Linux")

DESCRIBE = """
#include <cstddef>
#include <cstdio>
#include <type_traits>
template <class T> void describe() {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_enum_v<T>) printf("i%zu", sizeof(T));
    else if constexpr (!std::is_pointer_v<T>) printf("%c%zu", "ui"[std::is_signed_v<T>], sizeof(T));
    else if constexpr (std::is_void_v<Target> || std::is_class_v<Target>) printf("opaque");
    else if constexpr (std::is_floating_point_v<Target>) printf("opaque");  // on the card
    else if constexpr (std::is_same_v<Target, char>) printf("text");
    else printf("*"), describe<Target>();
}
template <class R, class... T> void show(const char *symbol, R (*)(T...)) {
    printf("%s ", symbol), describe<R>(), ((printf(" "), describe<T>()), ...), puts("");
}
#define QUOTED(symbol) #symbol
#define FUNCTION(name) show(QUOTED(name), (decltype(&name))nullptr);
#define CONSTANT(name) printf(#name " %d\\n", (int)name);
#define FIELD(type, name) printf(#name " %zu %zu\\n", offsetof(type, name), sizeof(type));
"""


def described(kind):
    if kind in (ctypes.c_void_p, ctypes.c_char_p):
        return "opaque" if kind is ctypes.c_void_p else "text"
    if isinstance(kind._type_, str):
        return f"{'i' if kind(-1).value < 0 else 'u'}{ctypes.sizeof(kind)}"
    return "*" + described(kind._type_)


def headers(name):
    wheels = [path for entry in sys.path for path in Path(entry).glob(f"nvidia/*/include/{name}")]
    return list(dict.fromkeys([*wheels, *Path("/usr/local/cuda/include").glob(name)]))


HEADERS = {"cuda.h": _driver, "nvrtc.h": _nvrtc, "cublas_v2.h": cublas, "cudnn.h": cudnn}


@pytest.mark.compiler
@pytest.mark.parametrize("header", HEADERS)
def test_declarations_match_the_header(header, tmp_path):
    """The program uses each plain name, so the header's macros choose the versioned symbol."""
    module, paths, options = HEADERS[header], headers(header), []
    if module in (cublas, cudnn):
        # These include CUDA's own headers, all of which must be of one release.
        toolkits = [path.parents[1] for path in headers("crt/host_config.h")]
        if not (paths and toolkits):
            pytest.skip(f"{header} comes with the cuda-libraries extra, and needs a CUDA toolkit")
        options = [f"-I{toolkits[-1]}", f"-I{toolkits[-1]}/cccl", "-w"]
    assert paths, f"{header} comes with the dev extra"
    pattern = "(CUDA|CU|NVRTC|CUBLAS|CUDNN)_"
    constants = {k: v for k, v in vars(module).items() if re.match(pattern, k)}
    lines = [f"FUNCTION({name.removesuffix('_v2')})" for name in module.PROTOTYPES]
    lines += [f"CONSTANT({name})" for name in constants]
    expected = [
        " ".join(
            [name, "text" if re.match("(?!cuGet).*String", name) else "i4", *map(described, k)]
        )
        for name, k in module.PROTOTYPES.items()
    ] + [f"{name} {value}" for name, value in constants.items()]
    for kind in ("Fwd", "BwdData", "BwdFilter") if module is cudnn else ():
        for name, _ in cudnn.Estimate._fields_:
            lines.append(f"FIELD(cudnnConvolution{kind}AlgoPerf_t, {name})")
            offset, size = getattr(cudnn.Estimate, name).offset, ctypes.sizeof(cudnn.Estimate)
            expected.append(f"{name} {offset} {size}")
    for path in paths:
        program = f'#include "{path}"\n{DESCRIBE}\nint main() {{ {" ".join(lines)} }}'
        command = ["c++", "-std=c++17", *options, "-x", "c++", "-", "-o", tmp_path / "describe"]
        subprocess.run(command, input=program, text=True, check=True)
        assert subprocess.check_output(tmp_path / "describe", text=True).splitlines() == expected


@pytest.fixture(scope="module")
def nvrtc():
    return _nvrtc.compiler_for("an H100", 90, 13000)


def parameter_sizes(ptx):
    """{kernel: the bytes of each parameter}"""
    declaration = r"\.param (?:\.align \d+ )?\.[a-z](\d+) [^,\[]*(?:\[(\d+)\])?"
    return {
        name: [int(bits) // 8 * int(count or 1) for bits, count in re.findall(declaration, text)]
        for name, text in re.findall(r"\.entry (\w+)\((.*?)\)", ptx, re.DOTALL)
    }


def test_every_kernel_compiles_and_takes_the_bytes_that_we_pass(gpu, own_kernels, nvrtc):
    steps = []
    for op, arrays, attrs in CASES:
        inputs, attrs = [Spec(a.shape, a.dtype) for a in arrays], op.defaults | attrs
        outputs = as_tuple(op.spec_rule(*inputs, **attrs))
        launch = gpu._device.backend.bind(op, inputs, attrs, outputs)
        held = (
            [launch] if hasattr(launch, "steps") else [c.cell_contents for c in launch.__closure__]
        )
        steps += [step for each in held for step in getattr(each, "steps", ())]
    sizes = {}
    for source in {step.source for step in steps}:
        sizes[source] = parameter_sizes(nvrtc.build(source, "PTX").image.decode())
    for step in steps:
        passed = [len(each) if isinstance(each, bytes) else 8 for each in step.arguments]
        assert passed == sizes[step.source][step.name], step.name
    for path in KERNELS.glob("*.cu"):
        image = nvrtc.compile(kernel_file(path.name, np.dtype("float32"), TILE=16, LOADS=4)).image
        assert image.startswith(b"\x7fELF")
        written = re.findall(r"__global__ void (?:__launch\S+\s+)?(\w+)", path.read_text())
        assert set(written) <= {step.name for step in steps}


@pytest.mark.parametrize("dtype", list(map(np.dtype, C_TYPES)), ids=str)
def test_every_elementwise_expression_compiles(nvrtc, dtype):
    chosen = [op for op in PRIMITIVES.values() if isinstance(op, Elementwise)]
    chosen = [op for op in chosen if dtype.kind in op.takes]
    numbers = [-3.5, 1e-40, np.inf, -np.inf, np.nan] if dtype.kind == "f" else [1]

    def compute(writer, loaded):
        results = [writer.apply(op, loaded, op.gives or dtype) for op in chosen]
        return results + [elementwise._number(number, dtype) for number in numbers]

    each = (elementwise.access([(3, 1)]),)
    work = elementwise.Work(3, each * 3, each * (len(chosen) + len(numbers)), compute)
    writer = elementwise.Writer(work, [dtype] * 3)
    assert nvrtc.compile(writer.source("everything")).image.startswith(b"\x7fELF")


def test_nvrtc_shows_errors_by_line_and_finds_templates(nvrtc):
    with pytest.raises(mx.MXNetError, match=r"line 2:  \*y = nope; }\n.*\"nope\" is undefined"):
        nvrtc.compile(Source("own.cu", "__global__ void own(int *y) {\n*y = nope; }"))
    with pytest.raises(mx.MXNetError, match="unrecognized option --nope"):
        nvrtc.compile(Source("own.cu", "", ("--nope",)))
    source = Source("own.cu", "template <class T> __global__ void f(T *) {}", (), ("f<int>",))
    assert nvrtc.compile(source).symbols == {"f<int>": "_Z1fIiEvPT_"}


def test_compiled_code_is_kept_on_disk_for_each_card(nvrtc, tmp_path, monkeypatch):
    monkeypatch.setenv("TINYHYBRID_CACHE_DIR", str(tmp_path))
    source = kernel_file("move.cu", np.dtype("uint32"))
    first = nvrtc.compile(source)
    assert _nvrtc.compiler_for("a T4", 75, 13000).compile(source) != first
    monkeypatch.setattr(nvrtc, "build", None)
    assert nvrtc.compile(source) == first and len(list(tmp_path.rglob("*.cubin"))) == 2


def test_an_unsuitable_card_or_compiler_is_explained(monkeypatch):
    with pytest.raises(mx.MXNetError, match=r"K80 \(compute capability 3.7\) is too old"):
        _nvrtc.compiler_for("K80", 37, 13000)
    with pytest.raises(mx.MXNetError, match="is too new for NVRTC"):
        _nvrtc.compiler_for("a card to come", 990, 13000)
    with pytest.raises(mx.MXNetError, match="too new for this driver"):
        _nvrtc.compiler_for("an H100", 90, 11000)
    monkeypatch.setattr(_nvrtc, "installed", list)
    with pytest.raises(mx.MXNetError, match=r"(?s)needs NVRTC.*tinyhybrid\[cuda\]"):
        _nvrtc.compiler_for("an H100", 90, 13000)
