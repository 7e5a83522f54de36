"""What Tab and `?` show of the array and symbol namespaces is true."""

import builtins
import functools
import inspect
import re
import types

import numpy
import pytest

import tinyhybrid as mx
from tinyhybrid._mxnet.operators import OPERATORS

NAMESPACES = """
    context executor random
    nd nd.contrib nd.image nd.linalg nd.op nd.random nd.sparse
    np np.linalg np.random npx npx.image npx.random
    sym sym.contrib sym.image sym.linalg sym.random sym.sparse sym.np sym.npx
    Context executor.Executor nd.NDArray nd.CSRNDArray nd.RowSparseNDArray np.ndarray sym.Symbol
""".split()  # noqa: SIM905
#: These take any number of arrays, sizes or labels.
ANY_NUMBER = """
    Concat Custom ElementWiseSum UpSampling add_n amp_multicast apply_along_axis atleast_1d
    atleast_2d atleast_3d broadcast_arrays concat einsum gradient infer_shape infer_shape_partial
    infer_type infer_type_partial item ix_ khatri_rao meshgrid piecewise rand randn reshape
    multi_sum_sq reset_arrays result_type savez stack transpose
""".split()  # noqa: SIM905
#: These take the names of the user's own variables, or settings for the user's own code.
ANY_NAME = """
    Custom Variable apply_along_axis eval forward fromfunction infer_shape infer_shape_partial
    infer_type infer_type_partial piecewise reshape savez simple_bind var
""".split()  # noqa: SIM905


def find(path):
    return functools.reduce(getattr, path.split("."), mx)


def functions_of(path):
    owner = find(path)
    members = {name: getattr(owner, name, None) for name in dir(owner) if name[0] != "_"}
    routines = {name: each for name, each in members.items() if inspect.isroutine(each)}
    return {
        n: f
        for n, f in routines.items()
        if getattr(numpy, n, None) not in (f, getattr(f, "__wrapped__", f))
    }


@pytest.mark.parametrize("path", NAMESPACES)
def test_every_function_has_a_docstring_and_names_its_arguments(path):
    for name, function in functions_of(path).items():
        assert function.__doc__ and function.__doc__.strip(), name
        assert function.__name__ not in ("function", "method", "draw", "<lambda>"), name
        kinds = {each.kind for each in inspect.signature(function).parameters.values()}
        assert inspect.Parameter.VAR_POSITIONAL not in kinds or name in ANY_NUMBER, name
        assert inspect.Parameter.VAR_KEYWORD not in kinds or name in ANY_NAME, name


@pytest.mark.parametrize("path", NAMESPACES)
def test_tab_offers_what_is_public_and_nothing_else(path):
    owner = find(path)
    offered = {name for name in dir(owner) if name[0] != "_"}
    if isinstance(owner, types.ModuleType):
        assert offered == set(owner.__all__)
        assert all(hasattr(owner, name) for name in offered)
    else:
        properties = [inspect.getattr_static(owner, name) for name in offered]
        assert all(each.__doc__ for each in properties if isinstance(each, property))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("nd.sum", "(data, axis=None, keepdims=False, exclude=False, *, out=None, name=None)"),
        ("nd.clip", "(data, a_min, a_max, *, out=None, name=None)"),
        ("nd.concat", "(*data, dim=1, out=None, name=None)"),
        ("nd.add", "(lhs, rhs, *, out=None, name=None)"),
        ("nd.random.normal_like", "(data, loc=0, scale=1, out=None, *, name=None)"),
        ("np.add", "(x1, x2, out=None, *, where=True, dtype=None)"),
        ("np.linalg.eig", "(a)"),
        ("np.zeros", "(shape, dtype='float32', order='C', ctx=None, *, device=None)"),
        ("np.random.beta", "(a, b, size=None, dtype=None, ctx=None, out=None, *, device=None)"),
        ("sym.relu", "(data=None, *, name=None, attr=None)"),
    ],
)
def test_a_signature_reads_as_it_would_be_written(path, expected):
    assert str(inspect.signature(find(path))) == expected


@pytest.mark.parametrize("path", [path for path in NAMESPACES if inspect.ismodule(find(path))])
def test_using_a_function_hides_no_builtin_from_the_code_of_its_module(path):
    module = find(path)
    own = [each for each in vars(module).values() if inspect.isfunction(each)]
    used = {name for f in own if f.__globals__ is vars(module) for name in f.__code__.co_names}
    assert not used & set(vars(builtins)) & set(module.__all__)


def test_sparse_arrays_can_be_made_after_min_was_used():
    assert mx.nd.sparse.min(mx.nd.ones(2)).asscalar() == 1
    assert mx.nd.sparse.zeros("csr", (2, 3)).shape == (2, 3)


def test_a_docstring_lists_what_each_setting_may_be():
    assert "kernel : a tuple of integers" in mx.nd.Convolution.__doc__
    assert "'max'" in mx.sym.Pooling.__doc__
    assert "eigenvalues" in mx.np.linalg.eig.__doc__


#: A value for each required argument that is not an array.
VALUES = {"shape": (2, 2), "axis": 0, "dtype": "float32", "size": 2, "low": 0, "high": 2}


@pytest.mark.parametrize(
    "path",
    ["nd", "nd.contrib", "nd.random", "np", "np.linalg", "np.random", "npx.random"],
)
def test_every_argument_that_is_shown_can_be_passed(path):
    """With all the defaults spelt out, a call does what it does with them left out."""
    array = mx.np.array if path.startswith("np") else mx.nd.array
    compared = 0
    for name, function in functions_of(path).items():
        if name.startswith(("save", "load", "seed", "genfrom", "to_dlpack")):
            continue
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

        def outcome(chosen, function=function):
            args, kwargs = [], {}
            for p in chosen:
                required = VALUES.get(p.name, array([[2.0, 1.0], [1.0, 3.0]]))
                value = required if p.default is p.empty else p.default
                if p.kind is p.KEYWORD_ONLY:
                    kwargs[p.name] = value
                else:
                    args.append(value)
            mx.random.seed(0)
            return repr(function(*args, **kwargs))

        with numpy.errstate(all="ignore"):
            try:
                expected = outcome([p for p in named if p.default is p.empty])
            except Exception:  # these arguments do not suit it
                continue
            assert outcome(named) == expected, name
        compared += 1
    assert compared


def test_sparse_zeros_take_the_keywords_that_dense_ones_do():
    assert mx.nd.zeros((2, 2), stype="csr", device=mx.cpu(1)).context == mx.cpu(1)
    with pytest.raises(mx.MXNetError, match="no argument 'colour'"):
        mx.nd.zeros((2, 2), stype="csr", colour=1)


def test_a_draw_with_array_parameters_takes_a_device():
    assert mx.nd.random.normal(mx.nd.ones(2), 0, device=mx.cpu()).tolist() == [1, 1]


def test_an_input_that_is_not_used_may_be_skipped_but_not_one_that_is():
    scores, labels, lengths = mx.nd.ones((1, 1, 4)), mx.nd.ones((1, 2)), mx.nd.ones(1)
    for rest in [lengths], [None, lengths]:
        loss = mx.nd.CTCLoss(scores, labels, *rest, use_label_lengths=True)
        assert loss.asscalar() == pytest.approx(numpy.log(4))
    with pytest.raises(mx.MXNetError, match="missing the input label_lengths"):
        mx.nd.CTCLoss(scores, labels, use_label_lengths=True)
    with pytest.raises(mx.MXNetError, match="missing the input data_lengths"):
        mx.nd.CTCLoss(scores, labels, None, lengths, use_data_lengths=True, use_label_lengths=True)


def test_divmod_takes_a_number_on_the_left():
    assert [each.tolist() for each in divmod(7, mx.np.array([2, 4]))] == [[3, 1], [1, 3]]


def test_a_function_that_numpy_computes_fills_an_out_given_by_position():
    out = mx.np.zeros(3)
    assert mx.np.nancumsum(mx.np.array([1, numpy.nan, 2]), 0, None, out) is out
    assert out.tolist() == [1, 1, 3]


@pytest.mark.parametrize(
    ("call", "title"),
    [
        (lambda: mx.np.ones(2) - mx.np.ones(3), "np.subtract"),
        (lambda: mx.np.ones(2) / mx.np.ones(3), "np.divide"),
        (lambda: 1 & mx.np.ones(2), "np.bitwise_and"),
        (lambda: mx.np.ones(2).sum(axis=3), "np.sum"),
        (lambda: mx.np.linalg.inv(mx.np.ones(2)), "np.linalg.inv"),
        (lambda: mx.np.where(mx.np.ones(2), 1, mx.np.ones(3)), "np.where"),
        (lambda: mx.np.random.power(-1), "np.random.power"),
        (lambda: mx.npx.reshape(mx.np.ones(2), (3,)), "npx.reshape"),
        (lambda: mx.np.ones(2)[5], "indexing"),
        (lambda: mx.nd.add(mx.nd.ones(2), 1, axis=1), "add"),
        (lambda: mx.nd.zeros("two"), "zeros"),
        (lambda: mx.nd.random.normal(scale=-1), "random.normal"),
        (lambda: mx.nd.contrib.box_iou(mx.nd.ones(2), mx.nd.ones(3)), "contrib.box_iou"),
        (lambda: mx.nd.image.to_tensor(mx.nd.ones(2)), "image.to_tensor"),
        (lambda: mx.sym.linalg.det(mx.sym.var("a"), name="d").infer_shape((2,)), "linalg.det 'd'"),
    ],
)
def test_an_error_begins_with_the_name_that_the_user_knows(call, title):
    with pytest.raises(mx.MXNetError) as caught:
        call()
    assert str(caught.value).startswith(f"{title}: ")


def test_no_operator_goes_by_an_internal_name_in_errors():
    assert not [op.title for op in OPERATORS.values() if re.search(r"(^|\.)_|_scalar", op.title)]
