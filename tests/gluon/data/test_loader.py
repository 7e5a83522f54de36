import json
import multiprocessing
import os
import random
import sys
import time

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon import data
from tinyhybrid.gluon.data import ArrayDataset, DataLoader, SimpleDataset, batchify
from tinyhybrid.gluon.data.vision import transforms as T

NUMBERS = SimpleDataset(range(10))


def lists(loader):
    return [batch.tolist() for batch in loader]


def described(batch):
    if isinstance(batch, list):
        return list(map(described, batch))
    return type(batch), np.dtype(batch.dtype), batch.shape, batch.asnumpy().tobytes()


def test_the_last_batch_is_kept_discarded_or_rolled_over():
    assert lists(DataLoader(NUMBERS, 4)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert len(lists(DataLoader(NUMBERS, 4, last_batch="discard"))) == 2
    loader = DataLoader(NUMBERS, 4, last_batch="rollover")
    assert (len(loader), len(lists(loader)), len(loader)) == (2, 2, 3)
    assert lists(loader) == [[8, 9, 0, 1], [2, 3, 4, 5], [6, 7, 8, 9]]


def test_shuffling_follows_numpys_seed():
    np.random.seed(0)
    assert lists(DataLoader(NUMBERS, 10, shuffle=True)) == [[2, 8, 4, 9, 1, 6, 7, 3, 0, 5]]


def test_datasets_can_be_cut_and_changed():
    assert [list(NUMBERS.shard(3, i)) for i in range(3)] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert list(NUMBERS.filter(lambda n: n % 2).take(2).transform(str, lazy=False)) == ["1", "3"]
    assert list(NUMBERS.sample(data.IntervalSampler(5, 2))) == [0, 2, 4, 1, 3]
    assert ArrayDataset([1], [2]).transform_first(float)[0] == (1.0, 2)
    with pytest.raises(IndexError):
        list(NUMBERS.transform(lambda n: [][n]))


def test_the_shipped_images_are_balanced():
    for train, each in (True, 600), (False, 100):
        images, labels = mx.datasets.fashion_mnist(train)[:]
        assert (images.shape, images.dtype) == ((10 * each, 28, 28, 1), np.uint8)
        assert np.bincount(labels).tolist() == [each] * 10


@pytest.mark.parametrize("numpy_mode", [False, True])
def test_whole_batches_equal_stacked_samples_and_start_no_worker(numpy_mode, monkeypatch):
    monkeypatch.setattr("tinyhybrid.gluon.data._workers.load_in_parallel", None)
    steps = [
        T.Resize((37, 20)),
        T.CenterCrop(19),
        T.ToTensor(),
        T.Normalize(0.2, 0.3),
        T.Cast("float64"),
    ]
    with mx.util.np_array(numpy_mode):
        photos = mx.nd.array(np.random.default_rng(0).integers(0, 256, (9, 6, 5, 3)), dtype="uint8")
        vectors = mx.nd.arange(9), mx.np.arange(9), np.arange(9.0), list(range(9))
        for dataset in (
            mx.datasets.fashion_mnist(False).take(9).transform_first(T.Compose(steps)),
            ArrayDataset(photos, *vectors).transform_first(T.Resize(9, interpolation=2)),
            SimpleDataset(photos).transform(T.ToTensor()),
            *vectors,
        ):
            one_by_one = DataLoader(dataset, 4, batchify_fn=lambda s: batchify.Stack()(s))
            assert described(list(DataLoader(dataset, 4, num_workers=2))) == described(
                list(one_by_one)
            )


def test_subclasses_and_hooks_still_see_each_sample():
    class Doubled(ArrayDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    assert lists(DataLoader(Doubled(np.arange(3)), 3)) == [[0, 2, 4]]
    shapes, transform = [], T.ToTensor()
    transform.register_forward_pre_hook(lambda block, inputs: shapes.append(inputs[0].shape))
    list(DataLoader(SimpleDataset(mx.nd.ones((2, 4, 4, 1))).transform(transform), 2))
    assert shapes == [(4, 4, 1)] * 2


def test_pinned_batches_are_on_the_chosen_device():
    loader = DataLoader(ArrayDataset([1], [2]), 1, pin_memory=True, pin_device_id=1)
    assert [part.context for part in next(iter(loader))] == [mx.cpu_pinned(1)] * 2


def test_batchify_functions():
    group = batchify.Group(batchify.Pad(-1, round_to=3), batchify.Append(), batchify.AsList())
    padded, appended, words = group([([1, 2], [3], "a"), ([], [4, 5], "b")])
    assert (padded.tolist(), padded.dtype) == ([[1, 2, -1], [-1, -1, -1]], np.int64)
    assert (lists(appended), words) == ([[[3]], [[4, 5]]], ["a", "b"])


@pytest.mark.parametrize(
    "samples, message",
    [
        ([np.ones(2), np.ones(3)], r"\(2,\) and \(3,\)"),
        (["a", "b"], "str"),
        ([1, None], "None"),
        ([(1, 2), (1,)], "2 parts"),
    ],
)
def test_samples_that_cannot_be_stacked_are_explained(samples, message):
    with pytest.raises(mx.MXNetError, match=message):
        list(DataLoader(samples, 2))


@pytest.fixture(params=["fork", "spawn", "threads"])
def workers(request, monkeypatch):
    if request.param not in (*multiprocessing.get_all_start_methods(), "threads"):
        pytest.skip("this system cannot fork")
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none: request.param)
    return {"num_workers": 2, "thread_pool": request.param == "threads"}


def test_workers_keep_order_and_modes_and_draw_their_own_numbers(workers):
    class Draws(data.Dataset):
        def __len__(self):
            return 6

        def __getitem__(self, index):
            print("noise")
            return (
                index,
                mx.npx.is_np_array(),
                random.random(),
                np.random.rand(),
                mx.np.random.rand(),
            )

    loader = DataLoader(Draws().transform_first(lambda n: -n), 1, **workers)
    with mx.util.np_array(True):
        batches = [*loader, *loader]
    order, modes, *draws = zip(*([part.item() for part in batch] for batch in batches), strict=True)
    assert (order, set(modes)) == ((0, -1, -2, -3, -4, -5) * 2, {True})
    assert [len(set(each)) for each in draws] == [12] * 3
    assert type(batches[0][0]) is mx.np.ndarray


def test_a_workers_error_arrives_as_itself_after_a_break(workers):
    loader = DataLoader(NUMBERS.transform(lambda n: 1 / (n - 7)), 2, **workers)
    assert next(iter(loader)).tolist() == [-1 / 7, -1 / 6]
    with pytest.raises(ZeroDivisionError):
        list(loader)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("workers", ["fork", "spawn"], indirect=True)
@pytest.mark.parametrize(
    "fault, timeout, message",
    [
        (lambda n: os.kill(os.getpid(), 9), 60, "killed by signal 9|code 9"),
        (lambda n: os._exit(3), 60, "code 3"),
        (lambda n: time.sleep(60), 0.2, r"within 0\.2 seconds"),
    ],
)
def test_a_dead_or_stuck_worker_raises(workers, fault, timeout, message):
    with pytest.raises(mx.MXNetError, match=message) as caught:
        list(DataLoader(NUMBERS.transform(lambda n: fault(n)), 2, timeout=timeout, **workers))
    assert "test_loader.py" in str(caught.value)


def test_our_errors_cross_from_a_worker(tmp_path):
    loader = DataLoader(
        SimpleDataset([tmp_path / "gone.png"]).transform(mx.image.imread), 1, num_workers=1
    )
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        list(loader)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_pass_over_a_whole_dataset_shows_progress_in_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("tinyhybrid._files.progress._PATIENCE", 0)
    data = mx.gluon.data.SimpleDataset([-1, 0, 2]).transform(abs, lazy=False).filter(bool)
    assert list(data) == [1, 2]
    shown = capsys.readouterr().err
    assert ("Transforming: |" in shown, "Filtering: |" in shown) == (terminal, terminal)


processes = pytest.mark.parametrize("workers", ["fork", "spawn"], indirect=True)


def noisy_dataset():
    in_closure = np.random.default_rng(1)

    class Noisy(data.Dataset):
        def __init__(self):
            self.old, self.nested = np.random.RandomState(2), {"a": [random.Random(3)]}
            self.for_image, self.for_mask = (np.random.Generator(np.random.Philox(4)) for _ in "ab")
            self.late = None

        def __len__(self):
            return 4

        def __getitem__(self, index):
            self.late = self.late or np.random.default_rng(5)
            own = in_closure, self.nested["a"][0], self.late, self.for_image, self.for_mask
            fixed = np.random.default_rng(index).random()
            return np.array([self.old.randn(), *(each.random() for each in own), fixed])

    return Noisy()


def epoch(loader):
    return np.concatenate([batch.asnumpy() for batch in loader])


@processes
def test_generators_that_a_dataset_keeps_never_repeat_and_follow_the_global_ones(workers):
    def seeded_epoch(loader, seed):
        mx.random.seed(seed)
        np.random.seed(seed)
        return epoch(loader)

    loader = DataLoader(noisy_dataset(), 1, **workers)
    draws = np.concatenate([seeded_epoch(loader, 0), epoch(loader), seeded_epoch(loader, 1)])
    assert len(np.unique(draws[:, :5])) == 12 * 5
    assert draws[:, 4].tolist() == draws[:, 5].tolist()
    assert draws[:, 6].tolist() == [np.random.default_rng(n).random() for n in range(4)] * 3
    resumed = DataLoader(noisy_dataset(), 1, num_workers=1)
    assert seeded_epoch(resumed, 1).tolist() == draws[8:].tolist()


@pytest.mark.parametrize("workers", ["fork"], indirect=True)
def test_pytorchs_generators_do_not_repeat_either(workers):
    torch = pytest.importorskip("torch")
    own = torch.Generator().manual_seed(0)
    draws = NUMBERS.transform(lambda _: [torch.rand(1).item(), torch.rand(1, generator=own).item()])
    loader = DataLoader(draws, 1, **workers)
    assert len(np.unique([epoch(loader), epoch(loader)])) == 40


def test_each_epoch_serves_the_dataset_as_it_is_then(workers):
    values, factor = [1, 2], [10]
    loader = DataLoader(ArrayDataset(values).transform(lambda n: n * factor[0]), 1, **workers)
    assert epoch(loader).tolist() == [10, 20]
    values.append(3)
    factor[0] = -1
    assert (len(loader), epoch(loader).tolist()) == (3, [-1, -2, -3])


def test_batching_drops_no_key_and_changes_no_padding():
    with pytest.raises(mx.MXNetError, match="keys"):
        batchify.Stack()([{"x": 1}, {"x": 1, "y": 2}])
    for value in (-1, 0.5, np.nan):
        with pytest.raises(mx.MXNetError, match="cannot hold"):
            batchify.Pad(value)([np.uint8([1]), np.uint8([1, 2])])


@pytest.mark.parametrize("count", [0, 2])
def test_a_new_loader_goes_on_from_a_saved_random_state(count):
    def make():
        steps = T.Compose([T.RandomCrop(9), T.RandomFlipLeftRight(), T.RandomBrightness(0.5)])
        images = SimpleDataset(mx.datasets.fashion_mnist(False)[:8][0]).transform(steps)
        return DataLoader(images, 3, shuffle=True, num_workers=count)

    unbroken = make()
    first, saved = epoch(unbroken), json.dumps(mx.random.get_state())
    second, resumed = epoch(unbroken), make()
    mx.random.set_state(json.loads(saved))
    assert epoch(resumed).tolist() == second.tolist() != first.tolist()


def test_a_browser_makes_the_batches_of_workers_and_leaves_the_same_random_state(monkeypatch):
    def epochs():
        mx.random.seed(3)
        np.random.seed(3)
        own = np.random.default_rng(3)
        noisy = mx.gluon.data.SimpleDataset(range(6)).transform(
            lambda i: np.array([i, own.random(), np.random.rand(), float(mx.np.random.rand())])
        )
        loader = mx.gluon.data.DataLoader(noisy, 2, shuffle=True, num_workers=2)
        return [
            (batch.asnumpy().tolist(), own.random(), np.random.rand(), float(mx.np.random.rand()))
            for _ in range(2)
            for batch in loader
        ]

    in_processes = epochs()
    monkeypatch.setattr("tinyhybrid.gluon.data.dataloader.IN_BROWSER", True)
    monkeypatch.setattr("tinyhybrid.gluon.data._workers.load_in_parallel", None)
    assert epochs() == in_processes


def test_taking_no_samples_gives_an_empty_dataset():
    assert list(NUMBERS.take(0)) == []
