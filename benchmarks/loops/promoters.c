/* promoters: only the anchor is looked at, and each test stops at the first base that differs. */
#include <stdint.h>

enum { A = 'A' - 'A', C = 'C' - 'A', G = 'G' - 'A', T = 'T' - 'A', U = 'U' - 'A' };
#define IS(k, base) (s[k] == base || (base == T && s[k] == U))

static int promoter(const uint8_t *s) {
    /* Two of the four rules for the -35 box add nothing, nor does one of those for the -10 box. */
    if (!(IS(-36, T) && IS(-35, T) && IS(-34, G) &&
          ((IS(-33, A) && IS(-32, C)) || (IS(-32, C) && IS(-31, A)))))
        return 0;
    if (!((IS(-14, T) && IS(-13, A) && IS(-12, T) && IS(-11, A) && IS(-10, A) && IS(-9, T)) ||
          (IS(-13, T) && IS(-12, A) && IS(-10, A) && IS(-8, T)) ||
          (IS(-12, T) && IS(-11, A) && IS(-7, T))))
        return 0;
    return (IS(-45, A) && IS(-44, A) && IS(-41, A)) ||
           (IS(-47, C) && IS(-46, A) && IS(-45, A) && IS(-43, T) && IS(-42, T) && IS(-40, A) &&
            IS(-39, C) && IS(-22, G) && IS(-18, T) && IS(-16, C) && IS(-8, G) && IS(-7, C) &&
            IS(-6, G) && IS(-5, C) && IS(-4, C) && IS(-2, C) && IS(-1, C)) ||
           (IS(-49, A) && IS(-44, T) && IS(-27, T) && IS(-22, A) && IS(-18, T) && IS(-16, T) &&
            IS(-15, G) && IS(-1, A)) ||
           (IS(-45, A) && IS(-41, A) && IS(-28, T) && IS(-27, T) && IS(-23, T) && IS(-21, A) &&
            IS(-20, A) && IS(-17, T) && IS(-15, T) && IS(-4, T));
}

void promoters(const int64_t *offsets, long records, const uint8_t *codes, uint8_t *out) {
    for (long r = 0; r < records; r++) out[r] = !promoter(codes + offsets[r] + 50);
}
