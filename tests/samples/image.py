"""Samples for the operators on images."""

from . import Sample, values

IMAGE, BATCH = values(4, 5, 3, low=0, high=255), values(2, 4, 5, 3)
BYTES = IMAGE.astype("uint8")
FACTORS = {"min_factor": 0.3, "max_factor": 1.2}
SAMPLES = {
    "_image_to_tensor": [Sample(BYTES), Sample(BATCH, orders=0)],  # it always gives float32
    "_image_normalize": [Sample(BATCH, mean=(1, 2, 3, 4), std=2)],
    "_image_resize": [Sample(BYTES, size=(3, 7)), Sample(BATCH, size=6, keep_ratio=True)],
    "_image__either": [Sample(BATCH, 2 * BATCH, p=0.5)],
    "_image_crop": [Sample(BATCH, x=1, y=2, width=3, height=2)],
    "_image_adjust_lighting": [Sample(BATCH, alpha=(0.1, 0.2, 0.3))],
    "_image_random_lighting": [Sample(BATCH)],
    "_image_random_color_jitter": [
        Sample(BATCH, brightness=0.2, contrast=0.3, saturation=0.4, hue=0.1)
    ],
}
for name in ("flip_left_right", "flip_top_bottom"):
    SAMPLES[f"_image_{name}"] = SAMPLES[f"_image_random_{name}"] = [Sample(BYTES), Sample(BATCH)]
for name in ("brightness", "contrast", "saturation", "hue"):
    SAMPLES[f"_image_random_{name}"] = [Sample(BATCH, **FACTORS)]
