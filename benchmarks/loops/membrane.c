/* membrane, with a running sum. `tenths` is the hydropathy of each code. */
#include <stdint.h>
#include <string.h>

void membrane(const int64_t *offsets, long records, const uint8_t *codes, const int *tenths,
              uint8_t *restrict out) {
    memset(out, 1, offsets[records]);
    for (long r = 0; r < records; r++) {
        long start = offsets[r], end = offsets[r + 1];
        if (end - start < 19) continue;
        int sum = 0;
        for (long i = start; i < start + 18; i++) sum += tenths[codes[i]];
        for (long i = start; i + 18 < end; i++) {
            sum += tenths[codes[i + 18]];
            if (sum > 16 * 19) memset(out + i, 0, 19);
            sum -= tenths[codes[i]];
        }
    }
}
