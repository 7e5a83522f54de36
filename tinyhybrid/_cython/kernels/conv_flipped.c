/* With stride 1, x and y can change places if each filter is flipped and the filters change places
 * with the channels. Then im2col is applied to y and not x, which is far less work when y has fewer
 * channels. The flipped weights come first in the scratch. */
#include "conv.h"

typedef struct { Conv conv, flipped; } Plan;

/* [group][filter][channel][tap] becomes [group][channel][filter][the opposite tap]. */
static void flip_weights(const Conv *c, const float *from, float *to) {
    i64 taps = volume(c->kernel);
    for (i64 group = 0; group < c->groups; group++)
        for (i64 channel = 0; channel < c->channels; channel++)
            for (i64 f = group * c->filters; f < (group + 1) * c->filters; f++)
                for (i64 t = taps - 1; t >= 0; t--)
                    *to++ = from[(f * c->channels + channel) * taps + t];
}

static char *scratch_after_weights(const Conv *c, char *scratch) {
    return scratch + round_up(weight_count(c), 16) * sizeof(float);
}

/* The two ways meet the padding differently, which only finite weights ignore. */
static int run(Kernel flipped, Kernel plain, char *const *operands, const i64 *params) {
    const Plan *plan = (const Plan *)params;
    const float *w = (float *)operands[1];
    char *scratch = operands[3], *rest = scratch_after_weights(&plan->conv, scratch);
    if (!all_finite(w, weight_count(&plan->conv))) return plain(operands, params);
    flip_weights(&plan->conv, w, (float *)scratch);
    char *with_flipped[] = {operands[0], scratch, operands[2], rest};
    return flipped(with_flipped, (const i64 *)&plan->flipped);
}

static int forward(char *const *operands, const i64 *params) {
    return im2col_conv(operands, params, 0);
}

KERNEL_WITH_EPILOGUE(flipped_conv) {
    run(im2col_data_grad, forward, operands, params);
    finish_all(epilogue);
    return DONE;
}

KERNEL(flipped_conv_data_grad) { return run(forward, im2col_data_grad, operands, params); }

KERNEL(flipped_conv_weight_grad) {
    const Plan *plan = (const Plan *)params;
    char *scratch = operands[3], *rest = scratch_after_weights(&plan->conv, scratch);
    char *swapped[] = {operands[1], operands[0], scratch, rest};
    im2col_weight_grad(swapped, (const i64 *)&plan->flipped);
    if (!all_finite((float *)scratch, weight_count(&plan->conv)))
        return im2col_weight_grad(operands, params);
    flip_weights(&plan->flipped, (float *)scratch, (float *)operands[2]);
    return DONE;
}
