/* Winograd's method mixes all the inputs of a tile, so each of its results carries the rounding
 * error of the largest, even if that lies outside its window. This finds the *drowned* windows:
 * those whose own inputs, in all channels, are far smaller than the largest of their tile. */
#pragma once
#include "epilogue.h"
#include "tasks.h"

/* Tile (0, 0) of each image begins at (-top, -left). */
typedef struct { float *at; i64 channels, height, width, top, left; } Images;

/* The strides are those between channels of the input, and of the output. */
typedef struct { float *at; i64 in_stride, out_stride; int flipped; } Weights;

/* Each worker has `each` floats. `_cpu/winograd.py` allows for them. */
typedef struct { float *at; i64 each; } Workspace;

/* How much larger a neighbour may be. An error of about 4e-7 grows by this factor at most. A sum
 * over all the windows hides more of it. */
enum { MOST_IN_WINDOW = 128, MOST_IN_SUM = 1024 };

/* The quick test, which ordinary data passes: among the pixels that these rows of results read,
 * is none far below another? Then none of those windows is drowned. */
#define looks_even PER_LEVEL(looks_even)
int looks_even(Images in, Images out, i64 image, Span rows, float *scratch);

/* Work out the drowned results again, each from its own window. If there are so many that im2col
 * would be quicker, give up and return 0. */
#define repair_drowned PER_LEVEL(repair_drowned)
int repair_drowned(i64 batch, Images in, Images out, Weights weights, const Epilogue *epilogue,
                   Workspace scratch);

/* Could a few values drown the rest of a weight's gradient? `out` only gives its size. */
#define has_outliers PER_LEVEL(has_outliers)
int has_outliers(i64 batch, Images in, Images out, Workspace scratch);
