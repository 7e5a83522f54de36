/* With stride 1, x and y can change places if each filter is turned half round and the filters
 * change places with the channels. The direct form then unfolds y and not x, which is far less
 * work when y has fewer channels. The turned weights come first in the scratch. */
#include "conv.h"

typedef struct { Conv conv, turned; } Plan;

/* [group][filter][channel][tap] becomes [group][channel][filter][the opposite tap]. */
static void turn_weights(const Conv *c, const float *from, float *to) {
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
static int run(Kernel turned, Kernel plain, char *const *operands, const i64 *params) {
    const Plan *plan = (const Plan *)params;
    const float *w = (float *)operands[1];
    char *scratch = operands[3], *rest = scratch_after_weights(&plan->conv, scratch);
    if (!all_finite(w, weight_count(&plan->conv))) return plain(operands, params);
    turn_weights(&plan->conv, w, (float *)scratch);
    return turned((char *[]){operands[0], scratch, operands[2], rest}, (const i64 *)&plan->turned);
}

KERNEL(turned_conv) { return run(direct_data_grad, direct_conv, operands, params); }
KERNEL(turned_conv_data_grad) { return run(direct_conv, direct_data_grad, operands, params); }

KERNEL(turned_conv_weight_grad) {
    const Plan *plan = (const Plan *)params;
    char *scratch = operands[3], *rest = scratch_after_weights(&plan->conv, scratch);
    char *swapped[] = {operands[1], operands[0], scratch, rest};
    direct_weight_grad(swapped, (const i64 *)&plan->turned);
    if (!all_finite((float *)scratch, weight_count(&plan->conv)))
        return direct_weight_grad(operands, params);
    turn_weights(&plan->turned, (float *)scratch, (float *)operands[2]);
    return DONE;
}
