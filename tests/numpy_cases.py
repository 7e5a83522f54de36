"""Expressions that mean the same whether `np` is NumPy or `mx.np`, and the arrays that they use."""

import re

import numpy

from tinyhybrid._mxnet.operators.numpy import UFUNCS


def arrays(seed, dtype="float32"):
    rng = numpy.random.default_rng(seed)

    def floats(*shape, low=-2, high=2):
        return rng.uniform(low, high, shape).astype(dtype)

    return {
        "x": floats(3, 4),
        "y": floats(3, 4),
        "t": floats(2, 3, 4),
        "v": floats(4),
        "w": floats(7),
        "z": floats(),
        "p": floats(3, 4, low=0.2, high=0.9),
        "s": floats(2, 3, 3, low=-1, high=1) + numpy.diag([3, 5, 7]).astype(dtype),
        "empty": floats(0, 3),
        "holes": numpy.array([[0, 1, -numpy.inf], [numpy.nan, numpy.inf, -2.5]], dtype),
        "i": rng.integers(0, 3, (3, 4)),
        "j": rng.integers(1, 9, 4),
        "m": rng.permutation(12).reshape(3, 4) < 5,
    }


_NAMES = list(arrays(0))


def names_in(case):
    return [name for name in _NAMES if re.search(rf"(?<![\w.']){name}\b", case)]


def evaluate(case, np, given):
    """The results, as a list."""
    result = eval(case, {"np": np, "inf": numpy.inf, **given})
    return list(result) if isinstance(result, (list, tuple)) else [result]


def _split(text):
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


def _ufunc_cases(name, count):
    if "bitwise" in name or name in ("gcd", "lcm", "invert", "left_shift", "right_shift"):
        return [
            f"np.{name}({operands})" for operands in [["i"], ["i, j", "i, 2", "5, j"]][count - 1]
        ]
    if name == "ldexp":
        return ["np.ldexp(x, i)", "np.ldexp(x, 2)", "np.ldexp(1.5, j)"]
    if count == 2:
        operands = ["p, v", "p, 0.55", "0.55, v", "holes, holes[::-1]"]
        return [f"np.{name}({each})" for each in operands]
    return [f"np.{name}({'p + 1' if 'cosh' in name else 'p'})", f"np.{name}(holes)"]


ELEMENTWISE = [case for name, (_, n) in UFUNCS.items() for case in _ufunc_cases(name, n)]
CASES = ELEMENTWISE + _split("""
    x // p; 2 % p; -x; +x; abs(x); divmod(x, p); ~m; m & (x > 0); m | (x > 0); m ^ (x > 0); 1 << j
    ~i.astype('uint8'); i >> 1; i / 2; i * 0.5; x * m; i + m; m + 1; i // j; np.fmod(-j, 3)
    np.cbrt(x); np.sign(x); np.floor(i); np.log2(2.0 ** j) == j; np.logaddexp(x + 1000, y + 1000)
    np.zeros((2, 3)); np.ones(2, dtype='int32'); np.full((2, 3), -1.5); np.full((3, 4), v)
    np.full_like(x, 2); np.zeros_like(i); np.ones_like(x, dtype='int8'); np.full_like(x, v)
    np.arange(5.0); np.arange(7, 1, -2, dtype='int32'); np.arange(0, 1, 0.3); np.arange(3.0, 1)
    np.linspace(0, 1, 5); np.linspace(-1, 1, 4, False); np.linspace(2, 3, 1); np.linspace(0, 1, 0)
    np.logspace(0, 2, 3); np.logspace(0, 3, 4, base=2); np.linspace(-5, 5, 4, dtype='int64')
    np.eye(3); np.eye(2, 4, 1); np.identity(2); np.tri(3, 4, -1); np.array([x, y]); np.array(x)
    np.hanning(5); np.hamming(4); np.blackman(6); np.bartlett(3); np.array([[z, 1], [2, z]])
    np.meshgrid(v, w); np.meshgrid(v, w, v, indexing='ij'); np.meshgrid(v, w, sparse=True)
    np.sum(x, 1); x.sum(); t.sum(axis=(0, -1), keepdims=True); m.sum(); empty.sum(0); z.sum()
    np.sum(x, where=m, initial=1); np.sum(x, 0, None, None, True); x.sum(axis=()); x.prod(0)
    np.prod(x, where=m, initial=2); x.mean(1); m.mean(); i.mean(0); np.mean(x, where=m)
    x.var(0); t.std(axis=(0, 1), ddof=1); np.var(x, where=m); i.std(); x.max(1); t.min(); m.max(0)
    np.max(x, 0, initial=0.5, where=m); np.min(empty, 0, initial=3); np.ptp(x, 1); holes.max(1)
    x.argmax(); x.argmin(1); np.argmax(t, keepdims=True); np.count_nonzero(i, axis=0)
    m.any(0); i.all(1); np.all(empty); np.any(i, where=m); x.cumsum(1); m.cumsum(); np.cumprod(w)
    np.cumprod(x * m, 1); np.average(x, weights=p); np.average(x, 0, p[:, 0], True); np.average(i)
    np.nan_to_num(x); np.nan_to_num(holes, nan=1, posinf=2); np.nansum(holes, 0); np.nanmax(x, 1)
    np.nanmin(holes, 0); np.nanmax(holes[1, :1]); np.nanmean(holes, 0); np.nanstd(x); np.nanprod(x)
    t.reshape(4, -1); np.reshape(t, (4, 6), order='F'); empty.reshape(3, 0); z.reshape(1, 1)
    x.flatten(); np.ravel(t, 'F'); t.transpose(1, 2, 0); t.T; t.mT; t.swapaxes(0, -1); x.copy()
    np.moveaxis(t, (0, 1), (-1, 0)); np.rollaxis(t, 2); np.rollaxis(t, 0, 3); np.copy(x)
    np.expand_dims(x, (0, -1)); x[:1, None].squeeze(); np.squeeze(x[:1], 0); np.unstack(t, axis=1)
    np.broadcast_to(v, (2, 4)); np.atleast_3d(v, x, z); np.atleast_1d(z); np.atleast_2d(v)
    np.broadcast_arrays(v, t); np.concatenate([x, y], 1); np.concatenate((x, v), None)
    np.concatenate([x, i]); np.concatenate(t); np.stack([x, y], -1); np.vstack([x, v])
    np.hstack([v, w]); np.hstack([x, y]); np.dstack([x, y]); np.column_stack([x.T, v])
    np.append(x, v); np.append(v, 1); np.split(x, 2, 1); np.split(w, [2, 5, 9]); np.split(x, 1)
    np.array_split(w, 3); np.hsplit(x, [1]); np.vsplit(t, 2); np.dsplit(t, 2); np.hsplit(v, 2)
    np.dot(x, y.T); np.dot(t, v); np.dot(v, v); np.dot(s, t); np.dot(x, 2); np.dot(i, j); s @ t
    x @ v; v @ t.mT; t @ y.T; s[0] @ t; np.inner(t, x); np.outer(v, w); np.vdot(x, y); x @ j
    np.tensordot(t, x); np.tensordot(t, x, ([2, 1], [1, 0])); np.tensordot(v, w, 0); empty.T @ empty
    np.vecdot(t, v); np.kron(x, t); np.cross(s, x.T[:3]); np.cross(x, y, axis=0); m @ m.T
    np.einsum('ij,kj->ik', x, y); np.einsum('bii', s); np.einsum('...ij,...jk', s, t)
    np.einsum('ij,j,bij->b', x, v, t); np.einsum('ii->i', s[0]); np.einsum('ij->', x)
    np.einsum(x, [0, 1], v, [1], [0]); np.einsum('i...,...->...i', x, v); np.einsum('ba', x)
    np.einsum('ij,ij->ij', x, y[:1]); np.einsum(',i', z, v); np.einsum(x, [1, 0])
    np.where(m, x, v); np.where(m, 1, x); np.where(i, x, 0.5); np.where(m, 1.0, 2.0); np.where(m)
    np.select([m, x > 0], [x, y], 7); np.clip(x, -1, 1); x.clip(min=0); np.clip(x, -p, p)
    np.clip(i, None, 1); np.clip(x, None, p); np.round(x, 1); np.around(j * 7, -1); x.round()
    np.isclose(x, y, atol=1); np.isclose(holes, holes, equal_nan=True); np.take(x, i, 1)
    np.take(w, j, mode='wrap'); x.take(j, 0, mode='clip'); np.take(x, 5); np.nonzero(i)
    np.take_along_axis(x, i, 1); np.take_along_axis(x, i[:1], 1); np.argwhere(m); np.flatnonzero(i)
    np.compress(m[0], x, 1); np.extract(m, x); x[m]; t[:, m]; np.flip(t, (0, 2)); np.flip(empty)
    np.flipud(x); np.fliplr(x); np.rot90(t, 3, (2, 1)); np.roll(x, 5); np.roll(t, (1, -1), (1, 2))
    np.tile(v, (2, 3)); np.tile(t, 2); x.repeat(2, 0); np.repeat(x, [1, 0, 2], 0); np.repeat(z, 3)
    np.resize(w, (3, 5)); np.delete(x, [0, -1], 1); np.delete(w, slice(1, None, 2)); np.delete(x, 1)
    np.insert(x, 1, v, 0); np.insert(x, [1, 1, 4], 9, 1); np.insert(w, -2, v); np.insert(x, 4, 0, 1)
    np.pad(x, 1); np.pad(x, ((1, 2), (0, 3)), constant_values=(4, 5)); np.pad(x, 5, 'reflect')
    np.pad(x, (1, 2), 'edge'); np.pad(w, 9, 'wrap'); np.pad(x, 2, 'symmetric'); np.pad(x, 1, 'mean')
    np.pad(v, 1, 'maximum'); np.pad(x, 1, 'median'); np.tril(t, -1); np.triu(x, 1); np.tril(v)
    np.diagonal(t, 1, 2, 1); np.diagonal(x, 9); np.trace(t, 1, 1, 2); np.diagflat(x[:2, :2], 1)
    np.diag(v, -2); np.diag(x, 1); np.sort(x, 0); np.sort(x, None); np.sort(holes); x.argsort()
    np.argsort(i, kind='stable'); np.partition(w, 3)[3]; np.argpartition(w, 2)[2]
    np.searchsorted(np.sort(w), x); np.searchsorted(np.sort(j), i, 'right'); np.isin(i, j)
    np.searchsorted(w, 0.1, sorter=w.argsort()); np.digitize(x, np.sort(v)); np.isin(holes, holes)
    np.digitize(i, np.sort(j)[::-1], True); np.unique(x, True, True, True); np.unique(holes * 0)
    np.unique(i, True, True, True); np.unique(i[:, :1], True, True, True, 0); np.unique(empty)
    np.unique(m, return_counts=True, axis=1); np.bincount(j, v, 12); np.bincount(j)
    np.histogram(x, 4, (-1, 1), weights=p); np.histogram(x); np.histogram(x, np.sort(v), None, True)
    np.histogram(i, 2); np.histogram(z, 3); np.interp(x, np.sort(v), w[:4])
    np.interp(x, np.sort(v), w[:4], -9, 9); np.quantile(x, 0.3, 1); np.percentile(x, [10, 100])
    np.quantile(t, [0.5], (0, 2), keepdims=True); np.quantile(w, 0.4, method='nearest')
    np.percentile(w, 30, method='midpoint'); np.median(x, 1); np.median(i); np.median(holes, 0)
    np.diff(x); np.diff(t, 2, 1); np.diff(m); np.diff(i, prepend=0); np.diff(x, append=y, axis=0)
    np.trapezoid(x, v); np.trapezoid(x, dx=0.5, axis=0)
    np.convolve(w, v); np.convolve(v, w, 'same')
    np.convolve(w, v, 'valid'); np.correlate(w, v); np.correlate(v, w, 'same')
    np.correlate(w, v, 'same'); np.correlate(v, w, 'full'); np.polyval(v, x); np.cov(x); np.cov(v)
    np.cov(x, y, rowvar=False, bias=True); np.corrcoef(x, v)[0, 1:]
    np.where(m, False, True); np.linalg.slogdet(s).logabsdet; np.linalg.qr(s).R
    np.linalg.inv(s); np.linalg.det(s); np.linalg.slogdet(-s); np.linalg.solve(s, x)
    np.linalg.solve(s, v[:3])
    np.linalg.cholesky(s @ s.mT); np.linalg.cholesky(s @ s.mT, upper=True)
    np.linalg.eigh(s + s.mT)[0]; np.linalg.eigh(s + s.mT, 'U')[1] ** 2; np.linalg.eigvalsh(s + s.mT)
    np.linalg.qr(t); np.linalg.qr(x.T, 'complete'); np.linalg.qr(x.T, 'r'); np.linalg.svdvals(t)
    np.linalg.svd(x, full_matrices=False); [u ** 2 for u in np.linalg.svd(x, full_matrices=True)]
    np.linalg.pinv(t); np.linalg.matrix_rank(np.outer(v, w)); np.linalg.matrix_rank(t, tol=2)
    np.linalg.lstsq(x.T, v)[:2]; np.linalg.lstsq(x, y)[::3]; np.linalg.lstsq(x, y)[1]
    np.linalg.matrix_power(s, 3); np.linalg.matrix_power(s, -2); np.linalg.matrix_power(s, 0)
    np.linalg.norm(t); np.linalg.norm(x, axis=1, keepdims=True); np.linalg.norm(v, 3)
    [np.linalg.norm(v, o) for o in (0, 1, -1, inf, -inf)]; np.linalg.norm(t, 1, (2, 0), True)
    [np.linalg.norm(x, o) for o in ('fro', 'nuc', 1, -1, 2, -2, inf, -inf)]; np.linalg.cond(s)
    np.linalg.cond(s, 1); np.linalg.vector_norm(t, axis=(0, 1), ord=1); np.linalg.matrix_norm(t)
    np.linalg.tensorinv(np.kron(s[0], s[1]).reshape(9, 3, 3), 1); np.linalg.multi_dot([v, x.T, y])
""")
