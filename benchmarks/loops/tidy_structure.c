/* tidy_structure, in passes over a record that the compiler can make into vector code. */
#include <stdint.h>
#include <string.h>

enum { LONGEST = 40000 };
static uint8_t helices[LONGEST + 4], sheets[LONGEST + 2];

static void record(const int64_t *h, const int64_t *e, const int64_t *c, const uint8_t *has_h,
                   const uint8_t *has_e, const uint8_t *has_c, long n, uint8_t *restrict out) {
    uint8_t *likely = helices + 2, *sheet = sheets + 1;
#pragma GCC ivdep
    for (long i = 0; i < n; i++) {
        likely[i] = (h[i] >= e[i]) & (h[i] >= c[i]) & has_h[i] & has_e[i] & has_c[i];
        sheet[i] = (e[i] > c[i]) & has_e[i] & has_c[i];
    }
    likely[n] = likely[n + 1] = sheet[n] = 0;
    for (long i = 0; i < n; i++) {
        const uint8_t *l = likely + i;
        out[i] = l[0] & ((l[-2] & l[-1]) | (l[-1] & l[1]) | (l[1] & l[2]));
        sheet[i] &= !out[i];
    }
    for (long i = 0; i < n; i++)
        out[i] = out[i] ? 0 : 2 - (sheet[i] & (sheet[i - 1] | sheet[i + 1]));
}

void tidy_structure(const int64_t *offsets, long records, const int64_t *helix,
                    const int64_t *sheet, const int64_t *coil, const uint8_t *has_helix,
                    const uint8_t *has_sheet, const uint8_t *has_coil, uint8_t *out) {
    for (long r = 0; r < records; r++) {
        long at = offsets[r];
        record(helix + at, sheet + at, coil + at, has_helix + at, has_sheet + at, has_coil + at,
               offsets[r + 1] - at, out + at);
    }
}
