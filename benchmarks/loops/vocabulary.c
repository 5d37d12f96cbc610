/* Any vocabulary: a column for each word, which holds at the codes whose bits are in its set.
 * A word of one residue is a comparison, and the compiler makes vector code of both loops.
 * No class has a rule, so each label is the default, as `predict` gives it. */
#include <stdint.h>
#include <string.h>

void vocabulary(const int64_t *offsets, long records, const uint8_t *codes, long words,
                const uint32_t *sets, uint8_t **columns, uint8_t *labels) {
    long n = offsets[records];
    memset(labels, 2, n);
    for (long w = 0; w < words; w++) {
        uint8_t *restrict out = columns[w];
        uint32_t set = sets[w];
        uint8_t only = __builtin_ctz(set);
        if (set & (set - 1))
            for (long i = 0; i < n; i++) out[i] = set >> codes[i] & 1;
        else
            for (long i = 0; i < n; i++) out[i] = codes[i] == only;
    }
}
