/* cpg_islands, with running counts. */
#include <stdint.h>
#include <string.h>

enum { C = 'C' - 'A', G = 'G' - 'A', WIDTH = 200 };

static void record(const uint8_t *s, long n, uint8_t *restrict out) {
    int cs = 0, gs = 0, pairs = 0;
    long i = 0, until = 0;
    if (n >= WIDTH) {
        for (int k = 0; k < WIDTH - 1; k++) cs += s[k] == C, gs += s[k] == G;
        for (int k = 0; k < WIDTH - 2; k++) pairs += (s[k] == C) & (s[k + 1] == G);
    }
    for (; i + WIDTH <= n; i++) {
        const uint8_t *last = s + i + WIDTH - 1;
        cs += *last == C, gs += *last == G, pairs += (last[-1] == C) & (*last == G);
        if ((cs + gs > WIDTH / 2) & (1000 * pairs > 3 * cs * gs)) until = i + WIDTH;
        out[i] = i >= until;
        cs -= s[i] == C, gs -= s[i] == G, pairs -= (s[i] == C) & (s[i + 1] == G);
    }
    for (; i < n; i++) out[i] = i >= until;
}

void cpg_islands(const int64_t *offsets, long records, const uint8_t *codes, uint8_t *out) {
    for (long r = 0; r < records; r++)
        record(codes + offsets[r], offsets[r + 1] - offsets[r], out + offsets[r]);
}
