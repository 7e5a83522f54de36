"""Small programs in the manner of MXNet's tutorials. They run here, and on MXNet 1.9.1.

To record what MXNet gives: $MXNET_PYTHON -I tests/older_apis/programs.py
"""

import json
import logging
import os
import random
import re
import struct
import tempfile
import zlib
from collections import namedtuple
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("mxnet_results.json")
PROGRAMS = {}


def program(*variants):
    def register(function):
        for variant in variants or [None]:
            name = function.__name__ + (f"/{variant}" if variants else "")
            PROGRAMS[name] = function, [variant][: len(variants)]
        return function

    return register


def run(mx, name):
    function, arguments = PROGRAMS[name]
    with mx.name.NameManager():
        return plain(function(mx, *arguments))


def plain(value):
    """A large array becomes its shape and a few weighted sums."""
    if hasattr(value, "asnumpy"):
        return [value.stype, np.dtype(value.dtype).name, plain(value.asnumpy())]
    if isinstance(value, np.ndarray):
        flat = value.ravel().astype(float)
        sums = [flat @ np.cos(k * np.arange(flat.size)) / flat.size**0.5 for k in (0, 1, 2.7)]
        return [str(value.shape), plain(list(flat) if flat.size < 5 else sums)]
    if isinstance(value, dict):
        return [[str(key), plain(value[key])] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    return float(f"{value:.7g}") if isinstance(value, (float, np.floating)) else value


def numbers(*shape, seed=0):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


def by_name(mx):
    """An initialiser that draws the same in both frameworks."""

    class ByName(mx.init.Initializer):
        def _init_weight(self, name, array):
            array[:] = numbers(*array.shape, seed=zlib.crc32(name.encode())) / 2

    return ByName()


def batches(mx, size=8, **options):
    x = numbers(24, 4)
    return mx.io.NDArrayIter(x, x[:, :3].argmax(1), size, **options)


def perceptron(mx, normalized=False):
    weight = mx.sym.Variable("fc1_weight", lr_mult=0.5)
    net = mx.sym.FullyConnected(mx.sym.Variable("data"), weight, num_hidden=5, name="fc1")
    net = mx.sym.BatchNorm(net, fix_gamma=False, name="bn") if normalized else net
    net = mx.sym.FullyConnected(mx.sym.Activation(net, act_type="tanh"), num_hidden=3, name="fc2")
    return mx.sym.SoftmaxOutput(net, name="softmax")


class Log(logging.Handler):
    """The messages, without their times and speeds."""

    def __init__(self, logger):
        super().__init__(logging.INFO)
        self.logger, self.lines = logger, []

    def emit(self, record):
        text = re.sub(r"(Speed: |cost=|in |total |interval: )[\d.]+", r"\1", record.getMessage())
        words = re.split(r"(\d+\.\d+)", text.strip())
        self.lines.append([round(float(x), 3) if i % 2 else x for i, x in enumerate(words)])

    def __enter__(self):
        self.before = self.logger.level, self.logger.handlers
        self.logger.handlers = [self]
        self.logger.setLevel(logging.INFO)
        return self.lines

    def __exit__(self, *error):
        self.logger.handlers = self.before[1]
        self.logger.setLevel(self.before[0])


RATES = {"learning_rate": 0.2, "wd": 0.05}


@program("sgd", "adam", "two devices", "frozen", "batch norm", "scheduled")
def fit(mx, how):
    context = [mx.cpu(0), mx.cpu(1)] if how == "two devices" else mx.cpu()
    fixed = ["fc1_weight", "fc1_bias"] if how == "frozen" else None
    module = mx.mod.Module(
        perceptron(mx, how == "batch norm"), context=context, fixed_param_names=fixed
    )
    settings = dict(RATES) if how == "adam" else dict(RATES, momentum=0.9)
    if how == "scheduled":
        settings["lr_scheduler"] = mx.lr_scheduler.FactorScheduler(2, 0.5)
    optimizer = "adam" if how == "adam" else "sgd"
    module.fit(
        batches(mx),
        optimizer=optimizer,
        optimizer_params=settings,
        initializer=by_name(mx),
        num_epoch=2,
    )
    scores = module.score(batches(mx), ["acc", "ce"])
    return module.get_params(), scores, module.predict(batches(mx, 10)), module.output_shapes


@program()
def callbacks_and_checkpoints(mx):
    module, seen = mx.mod.Module(symbol=perceptron(mx)), []
    each_batch = [
        mx.callback.Speedometer(4, 2),
        mx.callback.log_train_metric(5),
        mx.callback.ProgressBar(6, 6),
    ]
    each_batch.append(lambda param: seen.append(param.locals["data_batch"].label[0].sum()))
    with Log(logging.getLogger()) as lines:
        module.fit(
            batches(mx, 4),
            eval_data=batches(mx),
            initializer=by_name(mx),
            batch_end_callback=each_batch,
            epoch_end_callback=[
                mx.callback.do_checkpoint("a", 2),
                mx.callback.module_checkpoint(module, "b", 1, True),
            ],
            eval_end_callback=mx.callback.LogValidationMetricsCallback(),
            num_epoch=2,
        )
    symbol, args, states = mx.model.load_checkpoint("a", 2)
    again = mx.mod.Module(symbol)
    again.fit(batches(mx), arg_params=args, aux_params=states, begin_epoch=2, num_epoch=3)
    reports = [line for line in lines if not line[0].startswith("Saved")]
    return reports, seen, sorted(os.listdir()), again.get_params()


@program()
def resuming_with_momentum_and_another_rate(mx):
    module = mx.mod.Module(perceptron(mx))
    module.fit(
        batches(mx),
        optimizer_params=dict(RATES, momentum=0.9),
        initializer=by_name(mx),
        num_epoch=1,
    )
    module.save_checkpoint("net", 1, save_optimizer_states=True)
    again = mx.mod.Module.load("net", 1, load_optimizer_states=True)
    again.fit(
        batches(mx),
        optimizer_params={"learning_rate": 0.05, "momentum": 0.9},
        begin_epoch=1,
        num_epoch=2,
    )
    return again.get_params()


@program()
def predicting_and_fine_tuning(mx):
    module = mx.mod.Module(perceptron(mx, normalized=True))
    module.bind([("data", (8, 4))], [("softmax_label", (8,))])
    module.init_params(by_name(mx))
    symbol, (args, states), Batch = (
        module.symbol,
        module.get_params(),
        namedtuple("Batch", ["data"]),
    )
    found = []
    for net in symbol, symbol.get_internals()["bn_output"]:
        predictor = mx.mod.Module(symbol=net, context=mx.cpu(), label_names=None)
        predictor.bind(for_training=False, data_shapes=[("data", (1, 4))])
        predictor.set_params(args, states, allow_missing=net is symbol)
        predictor.forward(Batch([mx.nd.array(numbers(1, 4))]))
        found.append(predictor.get_outputs()[0].copy())
    head = mx.sym.SoftmaxOutput(
        mx.sym.FullyConnected(net, num_hidden=4, name="new"), name="softmax"
    )
    tuned = mx.mod.Module(head)
    kept = {name: array for name, array in args.items() if "fc2" not in name}
    tuned.fit(
        batches(mx),
        arg_params=kept,
        aux_params=states,
        allow_missing=True,
        initializer=by_name(mx),
        num_epoch=1,
    )
    return found, tuned.get_params(), tuned.predict(batches(mx))


@program()
def adversarial_modules(mx):
    maker = mx.mod.Module(
        mx.sym.FullyConnected(mx.sym.var("z"), num_hidden=4, name="g"), ["z"], None
    )
    score = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="d")
    judge = mx.mod.Module(
        mx.sym.LogisticRegressionOutput(score, mx.sym.var("label")), label_names=["label"]
    )
    maker.bind([("z", (4, 2))])
    judge.bind([("data", (4, 4))], [("label", (4,))], inputs_need_grad=True)
    made = mx.optimizer.SGD(learning_rate=0.3, wd=0.1, rescale_grad=0.25)
    for module, optimizer in (maker, made), (judge, "adam"):
        module.init_params(by_name(mx))
        module.init_optimizer(optimizer=optimizer)
    for step in range(3):
        maker.forward(mx.io.DataBatch([mx.nd.array(numbers(4, 2, seed=step))]), is_train=True)
        judge.forward_backward(mx.io.DataBatch(maker.get_outputs(), [mx.nd.ones(4)]))
        maker.backward(judge.get_input_grads())
        maker.update()
        judge.update()
    return maker.get_params(), judge.get_params(), judge.get_input_grads()


@program()
def a_chain_of_modules(mx):
    first = mx.mod.Module(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="a"), label_names=[]
    )
    chain = mx.mod.SequentialModule().add(first)
    chain.add(mx.mod.Module(perceptron(mx)), take_labels=True, auto_wiring=True)
    chain.fit(batches(mx), initializer=by_name(mx), optimizer_params=RATES, num_epoch=2)
    return chain.get_params(), chain.score(batches(mx), "acc")


@program()
def the_oldest_model(mx):
    model = mx.model.FeedForward(perceptron(mx), num_epoch=2, initializer=by_name(mx), **RATES)
    model.fit(X=batches(mx))
    model.save("old")
    again = mx.model.FeedForward.load("old", 2)
    return again.arg_params, again.predict(numbers(5, 4)), again.score(batches(mx))


@program()
def monitoring(mx):
    module, monitor = mx.mod.Module(perceptron(mx)), mx.mon.Monitor(1, pattern="fc2", sort=True)
    module.bind(batches(mx).provide_data, batches(mx).provide_label)
    module.install_monitor(monitor)
    module.init_params(by_name(mx))
    monitor.tic()
    module.forward(batches(mx).next(), is_train=False)
    return [(step, name, float(text)) for step, name, text in monitor.toc()]


@program()
def carrying_states(mx):
    cell = mx.rnn.LSTMCell(3)
    first = cell.begin_state(func=mx.sym.Variable)
    _, last = cell.unroll(2, mx.sym.var("data"), begin_state=first)
    module = mx.mod.Module(
        mx.sym.Group(last), label_names=None, state_names=[x.name for x in first]
    )
    module.bind([("data", (2, 2, 4))], for_training=False)
    module.init_params(by_name(mx))
    module.set_states(value=1)
    for _ in range(2):
        module.forward(mx.io.DataBatch([mx.nd.array(numbers(2, 2, 4))]))
        module.set_states(states=module.get_outputs(merge_multi_context=False))
    return module.get_states(merge_multi_context=False)


@program("lstm", "fused")
def language_model(mx, kind):
    draw = np.random.RandomState(0)
    text = [[f"w{n}" for n in draw.randint(6, size=draw.randint(1, 5))] for _ in range(20)]
    sentences, vocab = mx.rnn.encode_sentences(text, invalid_label=0, start_label=1)
    random.seed(1)
    np.random.seed(1)
    layout = "TN" if kind == "fused" else "NT"
    data = mx.rnn.BucketSentenceIter(sentences, 4, [2, 4], invalid_label=0, layout=layout)
    stack = mx.rnn.SequentialRNNCell()
    stack.add(mx.rnn.FusedRNNCell(3, 2) if kind == "fused" else mx.rnn.LSTMCell(3, prefix="l0_"))

    def sym_gen(length):
        words = mx.sym.Embedding(
            mx.sym.var("data"), input_dim=len(vocab), output_dim=4, name="embed"
        )
        stack.reset()
        outputs, _ = stack.unroll(length, inputs=words, merge_outputs=True, layout=layout + "C")
        scores = mx.sym.FullyConnected(
            mx.sym.Reshape(outputs, shape=(-1, 3)), num_hidden=len(vocab), name="pred"
        )
        label = mx.sym.Reshape(mx.sym.var("softmax_label"), shape=(-1,))
        return mx.sym.SoftmaxOutput(scores, label, name="softmax"), ("data",), ("softmax_label",)

    model = mx.mod.BucketingModule(sym_gen, data.default_bucket_key)
    saving = mx.rnn.do_rnn_checkpoint(stack, "lm")
    model.fit(
        data,
        eval_metric=mx.metric.Perplexity(0),
        optimizer_params=dict(RATES, momentum=0.9),
        initializer=by_name(mx),
        epoch_end_callback=saving,
        num_epoch=2,
    )
    model.save_checkpoint("all", 2)
    again = mx.mod.BucketingModule.load("all", 2, sym_gen=sym_gen, default_bucket_key=4)
    again.bind(data.provide_data, data.provide_label, for_training=False)
    loaded = mx.rnn.load_rnn_checkpoint(stack, "lm", 2)[1]
    files = sorted(os.listdir()), sorted(mx.nd.load("lm-0002.params"))
    return vocab, loaded, again.score(data, mx.metric.Perplexity(0)), files


CELLS = {
    "rnn": lambda r: r.RNNCell(4, "relu"),
    "lstm": lambda r: r.LSTMCell(4, forget_bias=2),
    "gru": lambda r: r.GRUCell(4),
    "residual": lambda r: r.ResidualCell(r.GRUCell(4)),
    "zoneout": lambda r: r.ZoneoutCell(r.LSTMCell(4), 0.5, 0.5),
    "both ways": lambda r: r.BidirectionalCell(r.LSTMCell(4, "l_"), r.GRUCell(2, "r_")),
    "fused": lambda r: r.FusedRNNCell(3, 2, "gru", bidirectional=True, get_next_state=True),
    "unfused": lambda r: r.FusedRNNCell(3, 2, bidirectional=True, dropout=0.5).unfuse(),
    "conv rnn": lambda r: r.ConvRNNCell((2, 1, 4, 4), 2, i2h_stride=(2, 2)),
    "conv lstm": lambda r: r.ConvLSTMCell((2, 1, 4, 4), 2),
    "conv gru": lambda r: r.ConvGRUCell((2, 1, 4, 4), 2),
}


@program(*CELLS)
def unrolling(mx, name):
    cell, shape = CELLS[name](mx.rnn), (2, 2, 1, 4, 4) if "conv" in name else (2, 2, 4)
    outputs, _ = cell.unroll(2, mx.sym.var("data"), merge_outputs=False)
    module = mx.mod.Module(mx.sym.Group(outputs), label_names=None)
    module.bind([("data", shape)], for_training=False)
    module.init_params(by_name(mx))
    module.forward(mx.io.DataBatch([mx.nd.array(numbers(*shape))]))
    names = module.output_names if name in ("rnn", "lstm", "gru", "residual", "both ways") else []
    return (
        module.get_outputs(),
        cell.unpack_weights(module.get_params()[0]),
        cell.state_shape,
        names,
    )


@program("alone", "with labels")
def sparse_regression(mx, how):
    Path("x.txt").write_text("1 0:0.5 2:1.25\n0\n1 1:2.5 4:-1\n0 3:1e-1\n1 0:1\n0 4:2\n")
    Path("y.txt").write_text("0 1:1\n0\n0 0:1\n0 0:2 1:3\n0\n0\n")
    if how == "with labels":
        data = mx.io.LibSVMIter(
            data_libsvm="x.txt",
            data_shape=(5,),
            label_libsvm="y.txt",
            label_shape=(2,),
            batch_size=4,
        )
        return [(batch.data, batch.label, batch.pad, data.getdata()) for batch in data]
    data = mx.io.LibSVMIter(data_libsvm="x.txt", data_shape=(5,), batch_size=2)
    weight = mx.sym.var("w_weight", shape=(5, 2), stype="row_sparse")
    net = mx.sym.SoftmaxOutput(
        mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), weight), name="softmax"
    )
    module = mx.mod.Module(net)
    module.fit(data, optimizer="adam", optimizer_params=RATES, initializer=by_name(mx), num_epoch=2)
    return data.provide_data, data.provide_label, module.get_params()


def png(pixels):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def write_images(mx, label=float, shape=(8, 12)):
    writer = mx.recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
    images = np.random.RandomState(0).randint(256, size=(5, *shape, 3)).astype("uint8")
    for number, pixels in enumerate(images):
        writer.write_idx(number, mx.recordio.pack((0, label(number), 10 + number, 0), png(pixels)))
    writer.close()
    return images


IMAGE_OPTIONS = {
    "plain": {},
    "normalised": dict(mean_r=100, mean_g=110, mean_b=120, std_r=50, std_g=60, std_b=70, scale=2),
    "mirrored": dict(mirror=True),
    "padded": dict(pad=2, fill_value=7, data_shape=(3, 12, 14)),
    "resized": dict(resize=4, inter_method=0, data_shape=(3, 4, 4)),
    "too small": dict(inter_method=0, data_shape=(3, 16, 16)),
    "cut out": dict(min_crop_size=4, max_crop_size=4, inter_method=0, data_shape=(3, 8, 8)),
    "indexed": dict(path_imgidx="a.idx", label_name="y", data_name="x"),
    "two labels": dict(label_width=2),
    "listed": dict(path_imglist="a.lst"),
    "mean image": dict(mean_img="mean.bin"),
    "bytes": dict(dtype="uint8"),
}


@program(*IMAGE_OPTIONS)
def image_records(mx, name):
    write_images(mx, (lambda n: [n, -n]) if name == "two labels" else float)
    Path("a.lst").write_text("".join(f"{10 + n}\t{7 * n}\t{n}.png\n" for n in range(5)))
    options = dict(path_imgrec="a.rec", data_shape=(3, 6, 6), batch_size=3, preprocess_threads=1)
    if name == "mean image":
        Path("mean.bin").unlink(missing_ok=True)
        mx.nd.save("mean.bin", {"mean_img": mx.nd.array(100 * numbers(3, 6, 6))})
    data = mx.io.ImageRecordIter(**{**options, **IMAGE_OPTIONS[name]})
    found = [(x.data[0].copy(), x.label[0].asnumpy().astype("float32"), x.pad) for x in data]
    return data.provide_data, data.provide_label, found


@program("flat", "square")
def digit_files(mx, how):
    Path("x").write_bytes(struct.pack(">4I", 2051, 5, 2, 2) + bytes(range(0, 240, 12)))
    Path("y").write_bytes(struct.pack(">2I", 2049, 5) + bytes(range(5)))
    data = mx.io.MNISTIter(image="x", label="y", batch_size=2, shuffle=False, flat=how == "flat")
    return [(batch.data[0].copy(), batch.label[0].copy()) for batch in data]


def estimator_of(mx, **options):
    from importlib import import_module

    api = import_module(f"{mx.__name__}.gluon.contrib.estimator")
    net = mx.gluon.nn.HybridSequential(prefix="net_")
    net.add(mx.gluon.nn.Dense(3, prefix="dense_"))
    net.initialize(by_name(mx), ctx=options.get("context", mx.cpu()))
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", dict(RATES, momentum=0.9))
    x = numbers(16, 4)
    data = mx.gluon.data.DataLoader(
        mx.gluon.data.ArrayDataset(x, x[:, :3].argmax(1).astype("f")), 8
    )
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    return api, api.Estimator(net, loss, trainer=trainer, **options), data


@program("epochs", "batches", "two devices", "early stop", "resumed")
def estimating(mx, how):
    options = {"context": [mx.cpu(0), mx.cpu(1)]} if how == "two devices" else {}
    if how == "batches":
        options["train_metrics"] = mx.metric.create(["acc", "ce"][:1])
    api, estimator, data = estimator_of(mx, **options)
    events = []

    class Handler(api.TrainBegin, api.BatchEnd, api.EpochEnd, api.TrainEnd):
        def train_begin(self, estimator, *args, **kwargs):
            events.append("begin")

        def batch_end(self, estimator, *args, **kwargs):
            events.append((sorted(kwargs), [each.sum() for each in kwargs["loss"]]))

        def epoch_end(self, estimator, *args, **kwargs):
            events.append([each.get() for each in estimator.train_metrics + estimator.val_metrics])

    handlers, limit = [Handler(), api.CheckpointHandler("saved", max_checkpoints=2)], {"epochs": 3}
    if how == "batches":
        limit = {"batches": 3}
        handlers[1:] = (
            api.LoggingHandler(1, estimator.train_metrics),
            api.CheckpointHandler("saved", batch_period=2),
        )
    if how == "early stop":
        handlers.append(api.EarlyStoppingHandler(estimator.val_metrics[1], min_delta=9, mode="min"))
    with Log(estimator.logger) as lines:
        estimator.fit(data, data, event_handlers=handlers, **limit)
    if how == "resumed":
        _, estimator, _ = estimator_of(mx)
        estimator.fit(
            data,
            epochs=5,
            event_handlers=api.CheckpointHandler("saved", resume_from_checkpoint=True),
        )
    reports = [line for line in lines if not re.search("validation|EarlyStop", str(line))]
    return events, reports, sorted(os.listdir("saved")), estimator.net[0].weight.data(mx.cpu())


@program("outputs", "inputs too")
def operator_hooks(mx, how):
    nn, seen = mx.gluon.nn, []
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv1D(2, 1), nn.BatchNorm(), nn.Dense(2, activation="relu"), nn.Dropout(0.5))
    net.initialize()
    net.hybridize()
    net.register_op_hook(
        lambda *told: seen.append([x.decode() for x in told[:2]]), how != "outputs"
    )
    for _ in range(3):
        net(mx.nd.ones((2, 1, 3))).wait_to_read()
    return seen


@program()
def single_steps(mx):
    weight, grad, d, v, z = (mx.nd.array([1, -2]) * k for k in (1, 0.5, 0, 0, 0))
    for t in 1, 2, 3:
        mx.nd.ftml_update(
            weight, grad, d, v, z, lr=0.1, t=t, wd=0.1, rescale_grad=2, clip_grad=1.5, out=weight
        )
    before = [x.copy() for x in (weight, d, v, z)]
    mx.nd.reset_arrays(d, v, num_arrays=2)
    return before, d, v


@program()
def parts_of_csr_arrays(mx):
    x = mx.nd.array(np.arange(12).reshape(4, 3) % 5).tostype("csr")
    bounds = ((1,), (3,)), ((1, 1), (3, 3)), ((None, -2), (-1, None))
    parts = [mx.nd.slice(x, begin=begin, end=end) for begin, end in bounds]
    parts += [x[1:3], x[-1], mx.nd.concat(x, x[1:2], dim=0), mx.nd.take(x, mx.nd.array([2, 0, 9]))]
    return [(part, part.indptr, part.indices) for part in parts]


@program()
def reshaped_executors(mx):
    old = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2).simple_bind(mx.cpu(), x=(3, 2))
    for array in old.arg_arrays:
        array[:] = 1
    new = old.reshape(x=(2, 2))
    new.forward()
    found = [old.outputs[0][:2].copy()]
    new.arg_arrays[0][:] = 2
    old.forward()
    larger = old.reshape(allow_up_sizing=True, x=(4, 2))
    larger.arg_arrays[0][:] = 0
    return found, new.outputs, old.arg_arrays


@program("MakeLoss", "BlockGrad", "BatchNorm")
def fewer_head_gradients(mx, name):
    x = mx.sym.var("x")
    if name == "BatchNorm":
        net = mx.sym.BatchNorm(x, output_mean_var=True)
    else:
        net = mx.sym.Group([x * 2, getattr(mx.sym, name)(x * x)])
    executor = net.simple_bind(mx.cpu(), x=(3, 1))
    executor.forward(True, x=mx.nd.array([[1], [2], [5]]))
    executor.backward([mx.nd.array([[1], [0], [3]])])
    return executor.grad_arrays[0]


LINEAR = {
    "dropout": lambda nd, x: nd.Dropout(x, p=0.5),
    "radians": lambda nd, x: nd.radians(x),
    "dense": lambda nd, x: nd.FullyConnected(x, nd.ones((2, 3)), nd.ones(2), num_hidden=2),
}


@program(*LINEAR)
def second_derivatives(mx, name):
    x = mx.nd.array([[1, -2, 3]])
    x.attach_grad()
    x.grad[:] = 7
    with mx.autograd.record():
        y = LINEAR[name](mx.nd, x)
        (slope,) = mx.autograd.grad(y, x, y.ones_like(), create_graph=True, retain_graph=True)
    slope.backward()
    return x.grad


OF_INTEGERS = {
    "product": lambda F, x: x * x,
    "take": lambda F, x: F.take(x, F.arange(2, repeat=2)),
    "cast": lambda F, x: F.cast(x, dtype="float32") * 3,
    "mask": lambda F, x: F.contrib.boolean_mask(x, F.arange(3)),
}


@program(*OF_INTEGERS)
def integer_gradients(mx, name):
    found, function = [], OF_INTEGERS[name]
    block = mx.gluon.nn.HybridLambda(function)
    for hybridized in False, True:
        block.hybridize(hybridized)
        x = mx.nd.array([[1], [-2], [3]], dtype="int32")
        x.attach_grad()
        with mx.autograd.record():
            y = block(x)
        y.backward()
        found.append(x.grad)
    return found


@program()
def edges(mx):
    nd, nan = mx.nd, float("nan")
    a, b = nd.array([nan, 1, nan, -1]), nd.array([1, nan, nan, 0])
    found = [a == b, a != b, a < b, a >= 0, nd.maximum(a, b), nd.minimum(0, a), nd.relu(a)]
    found += [nd.arange(*ends, dtype="int32") for ends in [(1.3, 8.6, 1.3), (-2.5, 3, 1.5)]]
    found += [nd.arange(3, infer_range=True), nd.array([-1.5, 255.9, 65520]).astype("float16")]
    found += [mx.init.Constant(value).dumps() for value in (1, nd.ones((1, 2)), np.ones(2))]
    executor = mx.sym.Cast(mx.sym.var("x", dtype="int32"), dtype="float16").simple_bind(
        mx.cpu(), x=(2,)
    )
    executor.forward(True)
    executor.backward(nd.array([2, -4], dtype="float16"))
    shared = np.ones(2, "float32")
    nd.from_numpy(shared)
    nd.from_numpy(shared)[0] = 5
    return found, executor.grad_arrays, shared


def record():
    import mxnet

    lines = []
    for name in PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            lines.append(f'"{name}": {json.dumps(run(mxnet, name))}')
            os.chdir(RECORD.parent)
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
