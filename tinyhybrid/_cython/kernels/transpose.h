/* Transposes that put the axis of our choice into the lanes of a vector. */
#pragma once
#include "simd.h"

/* to[i * step + lane] = from[lane * stride + i] for i below `count`. Only `lanes` rows are read,
 * and the other lanes become zero. */
#define to_lanes PER_LEVEL(to_lanes)
void to_lanes(const float *from, i64 stride, i64 lanes, i64 count, float *to, i64 step);

/* The way back: to[lane * stride + i] = from[i * step + lane], for the first `lanes` lanes. */
#define from_lanes PER_LEVEL(from_lanes)
void from_lanes(const float *from, i64 step, i64 count, float *to, i64 stride, i64 lanes);
