"""MXNet's names either work, or say that they are not supported."""

import importlib

import pytest

import tinyhybrid as mx


def test_modules_can_be_imported_by_their_long_names():
    assert importlib.import_module("tinyhybrid.ndarray.ndarray").NDArray is mx.nd.NDArray
    assert importlib.import_module("tinyhybrid.gluon.nn.basic_layers").Dense is mx.gluon.nn.Dense


@pytest.mark.parametrize(
    "use, message",
    [
        (lambda: mx.io.PrefetchingIter, "is in MXNet"),
        (lambda: mx.nd.multi_lars, "is in MXNet"),
        (lambda: mx.sym.contrib.Proposal, "is in MXNet"),
        (lambda: mx.nd.sofmax, "no attribute 'sofmax'"),
    ],
)
def test_what_is_absent_says_so(use, message):
    with pytest.raises((AttributeError, NotImplementedError), match=message):
        use()


def test_build_options_can_be_asked_for():
    features = mx.runtime.Features()
    assert features.is_enabled("lapack") and not features.is_enabled("MKLDNN")


def test_the_scopes_in_force_can_be_read_from_their_classes():
    with mx.name.Prefix("inner_") as names, mx.AttrScope(group="a"):
        assert mx.name.NameManager.current is names
        assert mx.AttrScope.current.get({"x": "y"}) == {"group": "a", "x": "y"}
    assert mx.name.NameManager.current is not names
    assert mx.AttrScope.current.get() == {}
