/* The best path through an automaton, by a plain loop over its edges.

   States below `steps` take a position; the rest are junctions, each after those that it leads to,
   and the last is the start. The target `states` is the end. `earned` has a row of `parts` numbers
   for each position, worked out beforehand. */
#include <stdint.h>
#include <stdlib.h>

#define NEVER (INT64_MIN / 4)

void viterbi(const int64_t *offsets, long records, long states, long steps, long parts,
             const int32_t *first, const int32_t *target, const int64_t *weight,
             const int32_t *part, const uint8_t *label, const int64_t *earned, uint8_t *out) {
    long longest = 0;
    for (long r = 0; r < records; r++)
        if (offsets[r + 1] - offsets[r] > longest) longest = offsets[r + 1] - offsets[r];
    uint16_t *next = malloc((longest + 1) * states * sizeof *next);
    int64_t *both = malloc(2 * (states + 1) * sizeof *both);
    for (long r = 0; r < records; r++) {
        long start = offsets[r], length = offsets[r + 1] - start;
        int64_t *here = both, *later = both + states + 1;
        for (long t = length; t >= 0; t--) {
            here[states] = t == length ? 0 : NEVER;
            for (long s = 0; s < states; s++) {
                if (s < steps && t == length) {
                    here[s] = NEVER;
                    continue;
                }
                const int64_t *from = s < steps ? later : here;
                int64_t best = NEVER;
                uint16_t chosen = 0;
                for (int32_t e = first[s]; e < first[s + 1]; e++) {
                    int64_t score = from[target[e]] + weight[e];
                    if (score > best) best = score, chosen = target[e];
                }
                here[s] = best + (s < steps ? earned[(start + t) * parts + part[s]] : 0);
                next[t * states + s] = chosen;
            }
            int64_t *swap = here;
            here = later, later = swap;
        }
        for (long t = 0, s = states - 1; t < length; t++) {
            while (s >= steps) s = next[t * states + s];
            out[start + t] = label[s];
            s = next[t * states + s];
        }
    }
    free(next);
    free(both);
}
