"""What is public stays, says what it does, and is in the reference."""

import functools
import inspect

import pytest

from tools import public_api

ADVICE = "run `python tools/public_api.py`"
RECORDED = public_api.RECORD.read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def present():
    return dict(public_api.everything())


def test_nothing_that_was_public_has_gone_or_changed_its_arguments(present):
    assert len(RECORDED) > 3000
    assert [why for line in RECORDED if (why := public_api.broken_promise(line, present))] == []


def test_whatever_is_public_is_on_record():
    assert sorted(set(public_api.record_lines()) - set(RECORDED)) == [], ADVICE


def test_the_reference_is_up_to_date():
    for name, text in public_api.reference().items():
        assert (public_api.REFERENCE / name).read_text("utf-8") == text, ADVICE


def test_every_function_class_and_property_has_a_docstring(present):
    described = (property, functools.cached_property)
    ours = {
        path: thing
        for path, thing in present.items()
        if isinstance(thing, described) or (callable(thing) and public_api.is_ours(thing))
    }
    assert [path for path, thing in ours.items() if not inspect.getdoc(thing)] == []


@pytest.mark.parametrize("module", public_api.modules(), ids=lambda module: module.__name__)
def test_tab_completion_offers_just_what_is_public(module):
    offered = {name for name in dir(module) if name[0] != "_"}
    assert offered == {name for name in module.__all__ if name[0] != "_"}


@pytest.mark.parametrize(
    "line, breaks",
    [
        ("autograd.record\ttrain_mode=True", False),
        ("autograd.record", False),
        ("autograd.record\ttrain_mode", False),
        ("autograd.record\ttrain_mode=False", True),
        ("autograd.record\ttraining=True", True),
        ("autograd.record\ttrain_mode=True\tmore=1", True),
        ("autograd.mark_variables\tgradients\tvariables", True),
        ("autograd.mark_variables\tvariables", True),
        ("autograd.play", True),
        ("$ lab --open", True),
    ],
)
def test_the_check_notices_each_kind_of_break(line, breaks, present):
    assert bool(public_api.broken_promise(line, present)) == breaks
