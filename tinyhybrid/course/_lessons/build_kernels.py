"""Lesson 20: the matrix product, for the CPU and for CUDA."""

from __future__ import annotations

import itertools
from typing import Any

import numpy

from .._exercise import Mistake, Prediction, call, close, compare, exercise, numbers, require
from .._kernel_checks import LEFT_OVER, cuda_kernel, on_the_cpu, on_the_gpu, require_compiled

four_layers = Prediction(
    11,
    "Four go forward. Going back, each of the four layers needs the gradient of its weights, and "
    "all but the first need that of their input: 4 + 4 + 3.",
)
broken_transpose = Prediction(
    "only the biases",
    "`transpose_a` is set only for the gradients of weights, so those are 0. A bias's gradient is "
    "a sum, and reaches it by products that still work. No forward pass shows this fault, so test "
    "a kernel with every setting.",
    choices=("nothing", "only the weights", "only the biases", "both"),
)
order_of_sums = Prediction(
    (0, 1),
    "Near 100,000,000, float32 numbers are 8 apart, so adding 1 changes nothing, and the 1 is "
    "lost. In the second order the large terms cancel first. Two right kernels can differ, so "
    "compare them with a tolerance.",
)


@exercise
def place(function: Any) -> str:
    for (rows, columns), transposed in itertools.product([(2, 3), (5, 4)], [False, True]):
        i, j = numpy.indices((rows, columns)).reshape(2, -1)
        calls = [
            (*at, rows, columns, transposed) for at in zip(i.tolist(), j.tolist(), strict=True)
        ]
        found = numbers([numbers(call(function, *each)).squeeze() for each in calls])
        require(found.ndim == 1, "Return one number.")
        expected, hints = (
            i * columns + j,
            {
                "A row holds `columns` numbers, so each row before yours takes that many places.": (
                    i * rows + j
                ),
                "That goes column by column. Unless it is transposed, it lies row by row.": j * rows
                + i,
                "Places count from 0.": i * columns + j + 1,
            },
        )
        if transposed:
            expected, hints = (
                j * rows + i,
                {
                    "`transposed` has no effect.": i * columns + j,
                    "The transpose has shape (columns, rows), so each of its rows holds `rows` "
                    "numbers.": j * columns + i,
                },
            )
        if not close(found, expected):
            for hint, wrong in hints.items():
                require(not close(found, wrong), hint)
            n = int((found != expected).argmax())
            raise Mistake(f"`place{calls[n]}` gives {found[n]:g}, and should give {expected[n]}.")
    return "A transpose moves nothing: it only changes where you look."


def _operands(rows: int, depth: int, columns: int) -> tuple[Any, Any]:
    random = numpy.random.default_rng(depth)
    a, b = (random.normal(size=shape) for shape in [(rows, depth), (depth, columns)])
    return a.astype("float32").astype("float64"), b.astype("float32").astype("float64")


_A, _B = numpy.array([[1, 2, 3], [4, 5, 6]]), numpy.array([[1, -1], [2, 0], [0.5, 3]])


def _compare_product(result: Any, a: Any, b: Any, setting: str = "") -> None:
    terms = a[:, None, :] * b.T
    hints = {
        "Each result is only the last term of its sum. Add them up with `+=`.": terms[..., -1],
        "Each sum lacks its last term. It has as many as `a` has columns.": terms[..., :-1].sum(2),
        "Each sum lacks its first term. Count from 0.": terms[..., 1:].sum(2),
        "Each result includes those before it. Start the total at 0 for every result.": (
            (a @ b).cumsum().reshape(len(a), -1)
        ),
        "The fractions are lost. Keep the total in a `float`.": terms.astype(int).sum(2),
    }
    shown = (a.tolist(), b.tolist()) if a is _A else (f"shape {a.shape}", f"shape {b.shape}")
    what = "the product of {} and {}".format(*shown) + setting
    compare(result, a @ b, what, hints if a.shape[1] > 1 else None, atol=1e-4)


class _NoArithmetic(numpy.ndarray):
    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise Mistake("The results are right, but NumPy does the arithmetic. Write the loops.")

    __array_ufunc__ = dot = _refuse

    def __array_function__(self, function: Any, *others: Any) -> Any:
        if function in (numpy.dot, numpy.einsum, numpy.tensordot, numpy.inner):
            self._refuse()
        return super().__array_function__(function, *others)


@exercise
def product(kernel: Any) -> str:
    for a, b in [(_A, _B), _operands(3, 2, 4), _operands(1, 1, 1), _operands(17, 33, 9)]:
        try:
            result = on_the_cpu(kernel, [a, b], (len(a), b.shape[1]))
        except IndexError:
            raise Mistake(
                f"For shapes {a.shape} and {b.shape}, an index is out of bounds. Of the "
                f"three loops, i runs to {len(a)}, j to {b.shape[1]} and p to {len(b)}."
            ) from None
        require(
            not numpy.isnan(result).any(),
            "The result holds numbers left over in memory. After `numpy.empty`, every result must "
            "be assigned before it is added to or returned.",
        )
        _compare_product(result, a, b)
    require_compiled(kernel, lambda size: _operands(size, size, size))
    kernel(*[numpy.ones((2, 2), "float32").view(_NoArithmetic)] * 2)
    return "It agrees with the reference, and its loops are compiled."


@exercise
def product_cuda(source: Any) -> str:
    sizes = "int rows, int columns, int depth, int transpose_a, int transpose_b"
    kernel = cuda_kernel(source, "matmul", f"const float *a, const float *b, float *c, {sizes}")
    cases = [(_A, _B), _operands(3, 2, 4), _operands(1, 1, 1), _operands(23, 5, 14)]
    for flags, (a, b) in itertools.product([(0, 0), (0, 1), (1, 0), (1, 1)], cases):
        shape = len(a), b.shape[1]
        stored = [x.T if flag else x for x, flag in zip((a, b), flags, strict=True)]
        setting = f" (transpose_a = {flags[0]}, transpose_b = {flags[1]})" * any(flags)
        try:
            result = on_the_gpu(kernel, stored, shape, [*shape, len(b), *flags])
        except Mistake as mistake:
            raise Mistake(f"It multiplies {a.shape} by {b.shape}{setting}. {mistake}") from None
        if not close(result, a @ b, atol=1e-4):
            for name, wrong in [
                ("transpose_a", stored[0].reshape(a.shape) @ b),
                ("transpose_b", a @ stored[1].reshape(b.shape)),
            ]:
                require(not close(result, wrong), f"`{name}` has no effect. See exercise 1.")
            require(
                not close(result, a @ b + LEFT_OVER),
                "You add to `c`, which does not start at 0. Add up in a variable, then assign.",
            )
            require(
                not close(result.ravel(), (a @ b).T.ravel()),
                "`c` is written column by column. It should lie row by row.",
            )
        _compare_product(result, a, b, setting)
    return "It is right with all four settings, and across blocks."
