import numpy
from attempts import ON_A_GPU, Compiled, right, wrong


def by_numbering(i, j, rows, columns, transposed):
    return numpy.arange(rows * columns).reshape((rows, columns), order="CF"[transposed])[i, j]


def by_recursion(i, j, rows, columns, transposed):
    return by_recursion(j, i, columns, rows, False) if transposed else float(i * columns + j)


name = "build_kernels.place"
right(name, lambda i, j, r, c, t: j * r + i if t else i * c + j, by_numbering, by_recursion)
wrong(name, "no effect", lambda i, j, r, c, t: i * c + j)
wrong(name, "holds `columns`", lambda i, j, r, c, t: j * c + i if t else i * r + j)
wrong(name, "holds `rows`", lambda i, j, r, c, t: j * c + i if t else i * c + j)
wrong(name, "column by column", lambda i, j, r, c, t: i * c + j if t else j * r + i)
wrong(name, "from 0", lambda i, j, r, c, t: i * c + j + 1)
wrong(name, "`place(0, 1, 2, 3, True)` gives 1", lambda i, j, r, c, t: i * (r if t else c) + j)

LOOPS = """
result = numpy.empty((a.shape[0], b.shape[1]), numpy.float32)
cdef float[:, ::1] c = result
cdef int i, j, p
cdef float total = 0
for i in range(a.shape[0]):
    for j in range(b.shape[1]):
        total = 0
        for p in range(a.shape[1]):
            total += a[i, p] * b[p, j]
        c[i, j] = total
return result
"""
ROW_BY_ROW = """
cdef double[:, :] c = numpy.zeros((len(a), b.shape[1]))
for i in range(a.shape[0]):
    for p in range(b.shape[0]):
        for j in range(b.shape[1]):
            c[i, j] += a[i, p] * b[p, j]
return c
"""
MATRICES = "const float[:, ::1] a, const float[:, ::1] b"


def changed(old, new, body=LOOPS):
    assert old in body
    return Compiled(MATRICES, body.replace(old, new))


name = "build_kernels.product"
right(name, Compiled(MATRICES, LOOPS), Compiled(MATRICES, ROW_BY_ROW))
right(name, changed("range(a.shape[1])", "reversed(range(a.shape[1]))"))
wrong(name, "NumPy does the arithmetic", lambda a, b: a @ b, numpy.dot, lambda a, b: a.dot(b))
wrong(name, "runs in Python", lambda a, b: [[sum(r * c) for c in b.T] for r in a])
wrong(name, "asks Python for each number", Compiled("a, b", LOOPS))
wrong(name, "only the last term", changed("total +=", "total ="))
wrong(name, "includes those before", changed("        total = 0\n", ""))
wrong(name, "lacks its last term", changed("range(a.shape[1])", "range(a.shape[1] - 1)"))
wrong(name, "out of bounds", changed("b[p, j]", "b[j, p]"))
wrong(name, "left over in memory", changed("numpy.zeros", "numpy.empty", ROW_BY_ROW))

START = """
extern "C" __global__ void matmul(
    const float *a, const float *b, float *c, int rows, int columns, int depth, int ta, int tb
) {
    int n = blockIdx.x * blockDim.x + threadIdx.x;
"""
PRODUCT = """
    if (n >= rows * columns) return;
    int i = n / columns, j = n % columns;
    float total = 0;
    for (int p = 0; p < depth; p++)
        total += (ta ? a[p * rows + i] : a[i * depth + p])
            * (tb ? b[j * depth + p] : b[p * columns + j]);
    c[n] = total;
}"""
BY_STRIDES = """
    if (n >= rows * columns) return;
    int i = n % rows, j = n / rows;
    a += ta ? i : i * depth, b += tb ? j * depth : j;
    double total = 0;
    for (int p = depth; p--;) total += a[p * (ta ? rows : 1)] * b[p * (tb ? 1 : columns)];
    c[i * columns + j] = total;
}"""
A_ROW_EACH = """
    for (int j = 0; n < rows && j < columns; j++) {
        c[n * columns + j] = 0;
        for (int p = 0; p < depth; p++)
            c[n * columns + j] += a[ta ? p * rows + n : n * depth + p]
                * b[tb ? j * depth + p : p * columns + j];
    }
}"""

name = "build_kernels.product_cuda"
ON_A_GPU.add(name)
right(name, START + PRODUCT, START + BY_STRIDES, START + A_ROW_EACH)
for phrase, old, new in [
    ("pare thread", "if (n >= rows * columns) return;", ""),
    ("`transpose_a` has no effect", "ta ?", "0 ?"),
    ("`transpose_b` has no effect", "tb ?", "0 ?"),
    ("does not start at 0", "c[n] =", "c[n] +="),
    ("column by column", "n / columns, j = n % columns", "n % rows, j = n / rows"),
    ("transpose_a = 1", "a[p * rows + i]", "a[p * depth + i]"),
    ("fractions are lost", "float total", "int total"),
    ("never written", "n >= rows * columns", "n >= rows"),
]:
    wrong(name, phrase, START + PRODUCT.replace(old, new))
