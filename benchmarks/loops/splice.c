/* splice: only the anchor is looked at, and each test stops at the first base that differs.
 * Every record has its 60 bases. */
#include <stdint.h>

#define BIT(letter) (1 << (letter - 'A'))
enum { A = BIT('A'), C = BIT('C'), G = BIT('G'), T = BIT('T') | BIT('U') };
enum { M = A | C | BIT('M'), R = A | G | BIT('R'), Y = C | T | BIT('Y') };
#define IS(k, bases) (bases >> s[k] & 1)

static int stop(const uint8_t *s) {
    return IS(0, T) && ((IS(1, A) && (IS(2, A) || IS(2, G))) || (IS(1, G) && IS(2, A)));
}

static int junction(const uint8_t *s) {
    if (!(IS(-1, G) & IS(0, G) & IS(-2, A))) return 2;
    if (IS(1, T) && IS(-3, M) && IS(2, R) && IS(3, A) && IS(4, G) && IS(5, T) && !stop(s - 5) &&
        !stop(s - 4) && !stop(s - 3))
        return 0;
    if (!IS(-3, Y) || stop(s) || stop(s + 1) || stop(s + 2)) return 2;
    int pyrimidines = 0;
    for (int k = -15; k <= -6; k++) pyrimidines += IS(k, Y);
    return pyrimidines >= 6 ? 1 : 2;
}

void splice(const int64_t *offsets, long records, const uint8_t *codes, uint8_t *out) {
    for (long r = 0; r < records; r++) out[r] = junction(codes + offsets[r] + 30);
}
