"""`w.monitor` on a plain PyTorch loop, and `w.tensor` on PyTorch's tensors."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.optimizer import _global_optimizer_pre_hooks

import tinyhybrid as mx
from tinyhybrid import widgets as w


@pytest.mark.parametrize("clears", ["before", "after", "after, to zeros"])
def test_the_monitor_follows_a_plain_loop_and_changes_nothing(clears):
    def train(watched):
        torch.manual_seed(0)
        net = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 2))
        optimizer, x = torch.optim.SGD(net.parameters(), 0.1), torch.randn(16, 2)
        y, losses, norms = (x[:, 0] > 0).long(), [], []
        log = w.monitor(net, boundary=(x, y)) if watched else None
        for _ in range(4):
            loss = nn.functional.cross_entropy(net(x), y)
            if clears == "before":
                optimizer.zero_grad()
            loss.backward()
            norms.append(torch.cat([net[3].weight.grad.ravel(), net[3].bias.grad]).norm().item())
            optimizer.step()
            if clears != "before":
                optimizer.zero_grad(set_to_none=clears == "after")
            losses.append(loss.item())
            if log:
                log._allowance.spend = lambda *_: None  # so that each step is measured
                log.log(loss=loss, accuracy=(net(x).argmax(1) == y))
                log._boundary.update()
            else:
                net(x)
        return log, losses, norms

    log, losses, norms = train(watched=True)
    assert log.history["loss"] == losses == train(watched=False)[1]
    measured = log.layers["3"]["grad_norm"]
    assert measured[1:] == pytest.approx(norms[1:], 1e-5)
    assert measured[0] == (pytest.approx(norms[0], 1e-5) if clears == "before" else None)
    assert all(update > 0 for update in log.layers["3"]["update"])
    assert log._boundary.classes.shape == (48, 48) and "gradient norm" in log._picture()
    log.stop()
    assert not _global_optimizer_pre_hooks


def test_only_a_block_can_be_steered():
    with pytest.raises(mx.MXNetError, match=r"use w\.monitor"):
        w.train(lambda: 0, nn.Linear(1, 1), steps=1)


@pytest.mark.parametrize(
    "make",
    [nn.Parameter, torch.Tensor.bfloat16, torch.Tensor.to_sparse, lambda x: x.T.contiguous().T],
)
def test_any_real_tensor_is_shown(make):
    report = w.tensor(make(torch.tensor([[1.0, 0], [-2, 5]])))
    assert report.shape == (2, 2) and report.stats["mean"] == 1
    np.testing.assert_array_equal(report.tile(), [[1, 0], [-2, 5]])


def test_a_tensor_that_changes_is_out_of_date():
    weight = nn.Parameter(torch.ones(3))
    report = w.tensor(weight)
    assert not report._outdated()
    weight.data -= 1
    assert report._outdated()
    report._renew()
    assert report.stats["max"] == 0


@pytest.mark.parametrize("bad", [torch.ones(2, device="meta"), torch.ones(2, dtype=torch.cfloat)])
def test_a_tensor_without_real_numbers_is_refused(bad):
    with pytest.raises(mx.MXNetError, match=r"no values|real numbers"):
        w.tensor(bad)
