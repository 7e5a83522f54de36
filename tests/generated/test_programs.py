"""Random programs give the same outputs and gradients however they are run."""

import five_ways
import hypothesis
import pytest
import stateful_programs
from random_programs import Program, numbered, programs

FLOATS = [((2, 3), "float32")]
#: Programs that once failed.
FINDINGS = {
    "writing integers while recording": Program(
        "np",
        [((3, 2), "int32"), ((), "float32")],
        ["v = F.cumsum(x0, axis=1)", "v[[0, -1]] = 0.5", "y = v + x1"],
        ["y"],
    ),
    "writing an input after an operator that had nothing to do": Program(
        "nd", FLOATS, ["u = F.squeeze(x0)", "x0[0] = 7", "v = u + x0"], ["u", "v"]
    ),
    "writing an input after a reshape of it, both after a mask": Program(
        "np",
        [((1,), "float32"), ((2, 3), "int64")],
        ["u = x0[x0 > 0].sum() * x1", "v = x1.reshape(-1)", "x1[0] = 7"],
        ["v"],
    ),
    "writing what a branch passed through": Program(
        "nd",
        FLOATS,
        ["u = x0 * 2", "v = cond(u.sum() < 99, lambda: u, lambda: -u)", "v[0] = 1"],
        ["u", "v"],
    ),
}


def check_many(check, strategy, seed):
    settings = hypothesis.settings(
        max_examples=30,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],  # tools/run_random_programs.py shrinks, by lines
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(lambda program: check(program))))()


@pytest.mark.parametrize("seed", range(15))
def test_seeded_programs(seed, tmp_path):
    check_many(lambda program: five_ways.check(program, tmp_path), programs(), seed)


@pytest.mark.parametrize("seed", range(3))
def test_seeded_programs_against_pytorch(seed):
    pytest.importorskip("torch")
    from against_torch import check

    before = five_ways.tally["compared with PyTorch"]
    # Hypothesis draws on the constants in our source. These stay the same as it changes, and in
    # none does rounding break a tie.
    for number in range(60 * seed, 60 * seed + 60):
        check(numbered(number, only_floats=True))
    assert five_ways.tally["compared with PyTorch"] > before + 20


@pytest.mark.parametrize("name", FINDINGS)
def test_programs_that_once_failed(name, tmp_path):
    five_ways.check(FINDINGS[name], tmp_path)


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_programs_that_read_and_write_pythons_state(first):
    before = stateful_programs.tally["replayed"]
    for number in range(first, first + 100):
        stateful_programs.check(stateful_programs.numbered(number))
    assert stateful_programs.tally["replayed"] > before + 200  # running eagerly would also agree
