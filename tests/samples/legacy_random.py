"""Samples for the operators of `mx.nd.random`."""

from . import Fixed, Sample, positive, values

PARAMETERS = {
    "uniform": 2,
    "normal": 2,
    "gamma": 2,
    "exponential": 1,
    "poisson": 1,
    "negative_binomial": 2,
    "generalized_negative_binomial": 2,
}
SAMPLES = {
    "_random_randint": [Sample(low=-3, high=9, shape=(2, 3))],
    "_sample_multinomial": [Sample(positive(2, 3), shape=(4,), get_prob=True), Sample(positive(3))],
    "_contrib_rand_zipfian": [Sample(Fixed([0, 2]), num_sampled=4, range_max=5)],
    "_shuffle": [Sample(values(5, 2))],
}
for name, count in PARAMETERS.items():
    SAMPLES[f"_random_{name}"] = [Sample(shape=(2, 3))]
    SAMPLES[f"_sample_{name}"] = [Sample(*[Fixed([0.2, 0.7])] * count, shape=3)]
