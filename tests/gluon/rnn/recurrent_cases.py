"""Recurrent networks with fixed weights. Run this file on MXNet 1.9.1 to record what it gives."""

import json
import zlib
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("mxnet_results.json")
LENGTHS = [3, 1]


def numbers(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype("float32")


def stack(rnn, *cells):
    result = rnn.HybridSequentialRNNCell()
    for cell in cells:
        result.add(cell)
    return result


LAYERS = {
    "relu": lambda rnn: rnn.RNN(2, 2),
    "tanh": lambda rnn: rnn.RNN(2, activation="tanh", bidirectional=True, layout="NTC"),
    "lstm": lambda rnn: rnn.LSTM(2, 2, bidirectional=True),
    "gru": lambda rnn: rnn.GRU(2, 2, bidirectional=True),
    "projected": lambda rnn: rnn.LSTM(3, 2, projection_size=2),
}
CELLS = {
    "rnn_cell": lambda rnn, more: rnn.RNNCell(2),
    "lstm_cell": lambda rnn, more: rnn.LSTMCell(2, activation="softsign"),
    "lstmp_cell": lambda rnn, more: more.LSTMPCell(3, 2),
    "two_ways": lambda rnn, more: rnn.BidirectionalCell(rnn.GRUCell(2), rnn.LSTMCell(1)),
    "stack": lambda rnn, more: stack(rnn, rnn.LSTMCell(2), rnn.ResidualCell(rnn.GRUCell(2))),
    "conv_lstm": lambda rnn, more: more.Conv1DLSTMCell((1, 3), 2, 2, 3),
    "conv_gru": lambda rnn, more: more.Conv1DGRUCell((1, 3), 1, 3, 3, i2h_pad=1),
}


def results(mx, name, hybridize=False, array=None, backward=True):
    """The output, the final states, and the gradients of the input and the parameters."""
    rnn, array = mx.gluon.rnn, array or mx.nd.array
    net = LAYERS[name](rnn) if name in LAYERS else CELLS[name](rnn, mx.gluon.contrib.rnn)
    x = array(numbers("x", (3, 2, 1, 3) if "conv" in name else (3, 2, 3)))
    infos = net.state_info(3 if name == "tanh" else 2)
    states = [array(numbers(f"state{i}", info["shape"])) for i, info in enumerate(infos)]

    def run():
        if name in LAYERS:
            return net(x, states)
        lengths = array(np.float32(LENGTHS))
        return net.unroll(3, x, states, "TNC", merge_outputs=True, valid_length=lengths)

    net.initialize()
    net.hybridize(hybridize)
    with mx.autograd.record() if backward else mx.autograd.pause():
        run()
    parameters = list(net.collect_params().values())
    for position, parameter in enumerate(parameters):
        parameter.set_data(array(numbers(str(position), parameter.shape)))
    x.attach_grad()
    with mx.autograd.record() if backward else mx.autograd.pause():
        output, last = run()
        found = [output, *last]
        loss = sum((each * array(numbers("head", each.shape))).sum() for each in found)
    if backward:
        loss.backward()
        found += [x.grad, *[parameter.grad() for parameter in parameters]]
    return np.concatenate([each.asnumpy().ravel() for each in found])


if __name__ == "__main__":
    import mxnet

    # On the CPU, MXNet has no gradient for a projected layer.
    made = {name: results(mxnet, name, backward=name != "projected") for name in [*LAYERS, *CELLS]}
    lines = [f'"{name}": {json.dumps([round(float(x), 6) for x in v])}' for name, v in made.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
