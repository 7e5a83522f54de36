"""Samples for attention, and the operators around it."""

from . import Fixed, Sample, indices, values

Q, K, V = values(2, 4, 3, 6), values(2, 2, 5, 6, salt=1), values(2, 2, 5, 7, salt=2)
MASK = values(2, 1, 3, 5) > -0.5
MASK[0, 0, 1] = False
BYTES = (values(5, 19) * 60).astype("int8")
HALVES = (values(5, 19).view("uint32") >> 16).astype("uint16")
SCORES, LABELS = values(2, 3, 4), Fixed([[0, -1, 3], [-1, -1, -1]])
SAMPLES = {
    "_npx_scaled_dot_product_attention": [
        Sample(Q, K, V, MASK, causal=True),
        Sample(Q[0, :2], K[0], V[0], values(3, 5), additive=True),
        Sample(Q, K, V, causal=True, dropout=0.3),
    ],
    "_split_heads": [Sample(SCORES, heads=2)],
    "_merge_heads": [Sample(Q)],
    "_npx_rms_norm": [Sample(SCORES, values(4))],
    "_npx_rotary_embedding": [Sample(Q), Sample(Q, indices([4, 5, 6], [0, 0, 1]), base=50)],
    "_npx_logsumexp": [Sample(SCORES), Sample(SCORES, axis=(0, 2), keepdims=True)],
    # Codes go with float32 alone, in which finite differences are too coarse.
    "_compact_dense": [Sample(values(3, 19), BYTES, values(5), orders=0)],
    "_compact_embedding": [Sample(Fixed([[4, 0]]), HALVES)],
    "_resize_nearest": [Sample(Q, size=(4, 5))],
    "_token_loss": [Sample(SCORES, LABELS, ignore_index=-1, smoothing=0.2)],
}
