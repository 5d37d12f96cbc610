/* lamps. `light` is in millionths, and 0 where it is not known. */
#include <stdint.h>

void lamps(const int64_t *offsets, long records, const int64_t *light, const uint8_t *known,
               uint8_t *restrict out) {
    for (long r = 0; r < records; r++) {
        int empty = 1;
        for (long i = offsets[r], end = offsets[r + 1]; i < end; i++) {
            if (light[i] > 385000000) empty = 0;
            else if (light[i] <= 290000000 && known[i]) empty = 1;
            out[i] = empty;
        }
    }
}
