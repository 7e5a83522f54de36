"""Samples for the recurrent operator."""

from . import Fixed, Sample, values

X, H, BOTH = values(3, 2, 2), values(1, 2, 2), values(2, 2, 2, salt=1)
ONE = {"state_size": 2, "num_layers": 1, "state_outputs": True}


def weights(count):
    return values(count, low=-0.5, high=0.5)


SAMPLES = {
    "RNN": [
        Sample(X, weights(24), BOTH, mode="rnn_tanh", state_size=2, num_layers=2),
        Sample(X, weights(42), values(1, 2, 1), H, mode="lstm", projection_size=1, **ONE),
        Sample(
            *(X, weights(72), BOTH, Fixed([3, 1])),
            **{"mode": "gru", "bidirectional": True, "use_sequence_length": True, **ONE},
        ),
    ],
    "_rnn_param_concat": [Sample(values(3), values(2), dim=0)],
}
