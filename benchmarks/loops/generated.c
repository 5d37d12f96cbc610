/* The theories in generated.py. Class 0 is `hit`, and class 1 is `miss`. */
#include <stdint.h>

#define CODE(letter) (letter - 'A')
#define EACH_RECORD                                                                    \
    for (long r = 0, start = 0, end; r < records && (end = offsets[r + 1], 1); r++, start = end)

void wide_windows(const int64_t *offsets, long records, const uint8_t *s, const int *weight,
                  const uint8_t *counted, uint8_t *restrict out) {
    EACH_RECORD {
        int sum = 0, count = 0;
        for (long i = start; i < end && i < start + 250; i++) sum += weight[s[i]];
        for (long i = start; i < end; i++) {
            if (i + 250 < end) sum += weight[s[i + 250]];
            count += counted[s[i]];
            out[i] = !((sum > 0) & (count > 2));
            if (i - 250 >= start) sum -= weight[s[i - 250]];
            if (i - 999 >= start) count -= counted[s[i - 999]];
        }
    }
}

/* `next` has a row of 32 for each state, and `label` is each state's class. */
void machine(const int64_t *offsets, long records, const uint8_t *s, const uint8_t next[][32],
             const uint8_t *label, uint8_t *restrict out) {
    EACH_RECORD {
        uint8_t state = 0;
        for (long i = start; i < end; i++) out[i] = label[state = next[state][s[i]]];
    }
}

void backward_state(const int64_t *offsets, long records, const uint8_t *s, const uint8_t *starts,
                    const uint8_t *keeps, uint8_t *restrict out) {
    EACH_RECORD {
        int open = 0;
        for (long i = end - 1; i >= start; i--)
            out[i] = !(open = starts[s[i]] | (open & keeps[s[i]]));
    }
}

void scans(const int64_t *offsets, long records, const uint8_t *s, const int *weight,
           uint8_t *restrict out) {
    EACH_RECORD {
        int64_t total = 0, seen = 0;
        for (long i = start; i < end; i++) {
            int restarts = s[i] == CODE('W');
            total = (total + weight[s[i]]) & (restarts - 1L), seen |= restarts;
            out[i] = !(seen & (total > 0));
        }
        total = seen = 0;
        for (long i = end - 1; i >= start; i--) {
            int restarts = s[i] == CODE('C');
            total = (total + 1) & (restarts - 1L), seen |= restarts;
            out[i] &= !(seen & (total > 30));
        }
    }
}

/* All rules at once, a bit each: `allows` has the rules that a code at an offset does not refute.
 * Code 31 is padding. */
typedef uint64_t Rules __attribute__((vector_size(32), aligned(1)));

void many_rules(const int64_t *offsets, long records, const uint8_t *s,
                const Rules allows[13][32][4], uint8_t *restrict out) {
    EACH_RECORD for (long i = start; i < end; i++) {
        Rules a = ~(Rules){0}, b = a, c = a, d = a;
        for (int k = -6; k <= 6; k++) {
            const Rules *row = allows[k + 6][i + k >= start && i + k < end ? s[i + k] : 31];
            a &= row[0], b &= row[1], c &= row[2], d &= row[3];
        }
        a |= b | c | d;
        out[i] = !(a[0] | a[1] | a[2] | a[3]);
    }
}

/* `kinds` has a bit for each of the theory's two sets. */
void open_alphabet(const int64_t *offsets, long records, const int32_t *s, const int8_t *weight,
                   const uint8_t *kinds, uint8_t *restrict out) {
    EACH_RECORD {
        int before = 0, here = start < end ? weight[s[start]] : 0, negated = 0;
        for (long i = start; i < end; i++) {
            int after = i + 1 < end ? weight[s[i + 1]] : 0, kind = kinds[s[i]];
            out[i] = !(((before + here + after > 20) & !negated) | (kind >> 1));
            before = here, here = after, negated = kind & 1;
        }
    }
}

/* `score` is in thousandths, and very low for a letter that is not a base. */
void weight_matrix(const int64_t *offsets, long records, const uint8_t *s, const int score[12][32],
                   uint8_t *restrict out) {
    EACH_RECORD {
        long i = start;
        for (; i + 12 <= end; i++) {
            int total = 0;
            for (int k = 0; k < 12; k++) total += score[k][s[i + k]];
            out[i] = total <= 5000;
        }
        for (; i < end; i++) out[i] = 1;
    }
}

/* From here on, readings are in hundredths, and 0 where not known. */
void numbers(const int64_t *offsets, long records, const int64_t *x, const uint8_t *has_x,
             const int64_t *y, const uint8_t *has_y, uint8_t *restrict out) {
    EACH_RECORD {
        int64_t sum = 0, count = 0;
        for (long i = start; i < end; i++) {
            sum += x[i], count += has_x[i];
            int jumps = has_x[i] & (2 * x[i] * count > 3 * sum);
            out[i] = !(jumps & has_y[i] & (x[i] * y[i] > 10000000));
            if (i - 19 >= start) sum -= x[i - 19], count -= has_x[i - 19];
        }
    }
}

/* `at` is in microseconds, and in order. */
void window_in_time(const int64_t *offsets, long records, const int64_t *at, const int64_t *x,
                    const uint8_t *has_x, uint8_t *restrict out) {
    EACH_RECORD {
        int64_t sum = 0, count = 0;
        for (long i = start, first = start; i < end; i++) {
            sum += x[i], count += has_x[i];
            for (; at[first] <= at[i] - 60000000; first++) sum -= x[first], count -= has_x[first];
            out[i] = !(has_x[i] & (2 * x[i] * count > 3 * sum));
        }
    }
}

void cusum(const int64_t *offsets, long records, const int64_t *x, const uint8_t *has_x,
           uint8_t *restrict out) {
    EACH_RECORD {
        int64_t drift = 0;
        for (long i = start; i < end; i++) {
            drift += x[i] - 5500 * has_x[i];
            drift = drift > 0 ? drift : 0;
            out[i] = drift <= 10000;
        }
    }
}
