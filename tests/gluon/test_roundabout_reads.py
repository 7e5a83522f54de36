"""However `forward` comes by a value, a hybridized block follows a change to it."""

import pytest

import tinyhybrid as mx

IMPORTS = """
import builtins, collections, contextvars, dataclasses, enum, functools, os, sys, types, weakref
import numpy, tinyhybrid as mx
from tinyhybrid import gluon, nd
"""
#: What is set up, what `forward` returns, and the change.
CASES = {
    "the environment": (
        "patch.setenv('GAIN', '2')",
        "x * float(os.environ['GAIN'])",
        "patch.setenv('GAIN', '3')",
    ),
    "a context variable": ("c = contextvars.ContextVar('c')\nc.set(2)", "x * c.get()", "c.set(3)"),
    "a weak reference": ("class A:\n v = 2\na = A()\nr = weakref.ref(a)", "x * r().v", "a.v = 3"),
    "a bytearray": ("b = bytearray([2])", "x * b[0]", "b[0] = 3"),
    "eval": ("k = 2", "x * eval('k')", "k = 3"),
    "sys.modules": (
        "m = types.ModuleType('mm')\npatch.setitem(sys.modules, 'mm', m)\nm.k = 2",
        "x * sys.modules['mm'].k",
        "m.k = 3",
    ),
    "builtins": ("patch.setattr(builtins, 'kk', 2, raising=False)", "x * kk", "builtins.kk = 3"),
    "a built-in that is hidden later": ("", "x * abs(-2)", "abs = lambda v: 3"),
    "an inherited attribute": (
        "class A:\n v = 2\nclass B(A):\n pass\nb = B()",
        "x * b.v",
        "B.v = 3",
    ),
    "a metaclass": ("class M(type):\n v = 2\nclass A(metaclass=M):\n pass", "x * A.v", "M.v = 3"),
    "__getattr__": (
        "class A:\n d = {'v': 2}\n def __getattr__(s, n):\n  if n in s.d:\n   return s.d[n]\n"
        "  raise AttributeError(n)\na = A()",
        "x * a.v",
        "A.d['v'] = 3",
    ),
    "a ChainMap": ("d = {'a': 2}\nc = collections.ChainMap({}, d)", "x * c['a']", "d['a'] = 3"),
    "a NumPy view": ("a = numpy.ones(4)\nv = a[1:]", "x * float(v[0])", "a[1] = 3"),
    "a format string": ("class A:\n v = 2\na = A()", "x * float('{0.v}'.format(a))", "a.v = 3"),
    "a cached property": (
        "class A:\n k = 2\n @functools.cached_property\n def v(s):\n  return s.k\na = A()",
        "x * a.v",
        "del a.v\na.k = 3",
    ),
    "an optimiser": (
        "o = mx.optimizer.SGD(learning_rate=2)",
        "x * o.learning_rate",
        "o.set_learning_rate(3)",
    ),
    "a trainer": (
        "d = gluon.nn.Dense(1)\nt = gluon.Trainer(d.collect_params(), 'sgd')",
        "x * t.learning_rate",
        "t.set_learning_rate(3)",
    ),
    "a parameter's setting": (
        "p = gluon.Parameter('p', shape=(1,))\np.initialize('ones')",
        "x * (2 if p.grad_req == 'write' else 3)",
        "p.grad_req = 'null'",
    ),
    "a function of ours": ("", "nd.relu(x)", "patch.setattr(nd, 'relu', lambda v: v * 3)"),
    "a layer of ours": (
        "d = gluon.nn.Activation('relu')",
        "d(x)",
        "patch.setattr(gluon.nn.Activation, 'forward', lambda s, v: v * 3)",
    ),
    "an enum's member": ("class E(enum.Enum):\n a = 1\nE.a.k = 2", "x * E.a.k", "E.a.k = 3"),
    "a special method": (
        "class A:\n k = 2\n def __float__(s):\n  return float(s.k)\na = A()",
        "x * float(a)",
        "A.__float__ = lambda s: 3.0",
    ),
    "a special method that comes later": (
        "class A:\n pass\na = A()",
        "x * (2 if a else 3)",
        "A.__bool__ = lambda s: False",
    ),
    "a match statement": (
        "@dataclasses.dataclass\nclass A:\n v: int\na = A(2)\ndef f():\n match a:\n"
        "  case A(k):\n   return k",
        "x * f()",
        "a.v = 3",
    ),
    "a set's member": ("class A:\n v = 2\na = A()\ns = {a}", "x * next(iter(s)).v", "a.v = 3"),
    "a dict's key": ("class A:\n v = 2\na = A()\ns = {a: 1}", "x * list(s)[0].v", "a.v = 3"),
    "a namespace's repr": ("a = types.SimpleNamespace(v=2)", "x * len(repr(a))", "a.v = 333"),
    "namespaces compared": (
        "a = types.SimpleNamespace(v=2)\nb = types.SimpleNamespace(v=2)",
        "x * (1 + (a == b))",
        "a.v = 333",
    ),
}


def results(case, hybridize):
    setup, expression, change = CASES[case]
    with pytest.MonkeyPatch.context() as patch:
        cell = {"__name__": "notebook", "patch": patch}
        exec(IMPORTS + setup, cell)
        exec(f"class Net(gluon.HybridBlock):\n def forward(self, x): return {expression}", cell)
        net, x = cell["Net"](), mx.nd.ones(1)
        net.hybridize(hybridize)
        before = [net(x).asscalar() for _ in range(3)]
        exec(change, cell)
        return before + [net(x).asscalar() for _ in range(2)]


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_followed(case):
    eager = results(case, False)
    assert eager[0] != eager[-1] and results(case, True) == eager
