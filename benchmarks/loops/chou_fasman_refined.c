/* chou_fasman_refined, in passes over a record that the compiler can make into vector code.
 *
 * `scales` has a row of 32 for each learned scale and then for Table 1, in thousandths. Entry 31 is
 * for padding. `flags` is as in chou_fasman.c, by code. Votes and strengths are in thousandths. */
#include <stdint.h>
#include <string.h>

enum { LONGEST = 40000, EDGE = 8, SCALES = 12 };
static int16_t looked_up[SCALES][LONGEST + 2 * EDGE];
static int votes[3][LONGEST + 2 * EDGE];
static uint8_t init_helix[LONGEST], init_sheet[LONGEST], cont_helix[LONGEST], cont_sheet[LONGEST],
    break_sheet[LONGEST], helix_by_rule[LONGEST], sheet_by_rule[LONGEST], coil_by_rule[LONGEST];
#define SCALE(n) (looked_up[n] + EDGE)

static void record(const uint8_t *s, long n, const int16_t scales[][32], const uint8_t *flags,
                   uint8_t *restrict out) {
    for (int t = 0; t < SCALES; t++) {
        for (long i = 0; i < n; i++) SCALE(t)[i] = scales[t][s[i]];
        for (int i = 0; i < EDGE; i++) SCALE(t)[-1 - i] = SCALE(t)[n + i] = scales[t][31];
    }
    for (long i = 0; i < n; i++) {
        int16_t sums[4] = {SCALE(8)[i + 5], SCALE(9)[i + 5]};
        for (int t = 0; t < 4; t++)
            for (int k = 0; k < 5; k++) sums[t] += SCALE(8 + t)[i + k];
        init_helix[i] = (sums[0] > 4340) & (sums[1] < 1780);
        init_sheet[i] = (sums[2] > 3440) & (sums[3] < 2030);
    }
    int helix = 0, sheet = 0, coil = 1;
    for (long i = 0; i < n; i++) {
        int here = flags[s[i]], next = i + 1 < n ? flags[s[i + 1]] : 0;
        int ends_helix = here & (next >> 1) & 1, ends_sheet = (here >> 2) & (next >> 3) & 1;
        int starts_helix = init_helix[i], starts_sheet = init_sheet[i];
        break_sheet[i] = ends_sheet;
        cont_helix[i] = !((here >> 4) & 1) & !ends_helix;
        cont_sheet[i] = !((here >> 5) & 1) & !ends_sheet;
        coil = (helix & ends_helix) | (sheet & ends_sheet) | (coil & !starts_helix & !starts_sheet);
        coil_by_rule[i] = coil;
        helix_by_rule[i] = helix = starts_helix | (helix & cont_helix[i]);
        sheet_by_rule[i] = sheet = starts_sheet | (sheet & cont_sheet[i]);
    }

    const int16_t *dws = SCALE(0), *gns = SCALE(1), *ivl = SCALE(2), *ker = SCALE(3),
                  *pdt = SCALE(4), *pgs = SCALE(5), *tcv = SCALE(6), *tns = SCALE(7);
    int *for_helix = votes[0] + EDGE, *for_sheet = votes[1] + EDGE, *for_sheet_2 = votes[2] + EDGE;
    int64_t all_helix = 0, all_sheet = 0, all_sheet_2 = 0;
    for (long i = 0; i < n; i++) {
        int16_t dws_wave = 9 * dws[i - 6] + 3 * dws[i - 4] + dws[i - 3] + 5 * dws[i - 2] +
            3 * dws[i + 1] - 6 * dws[i + 3] - 7 * dws[i + 5] - 6 * dws[i + 6];
        int16_t gns_left = 3 * gns[i - 5] + 4 * gns[i - 4] + 9 * gns[i - 3] + 6 * gns[i - 1] -
            6 * gns[i + 2] - gns[i + 3] - gns[i + 4] - 2 * gns[i + 5];
        int16_t gns_right = 3 * gns[i - 1] - gns[i] + 9 * gns[i + 1] + 3 * gns[i + 2] +
            3 * gns[i + 3] + 2 * gns[i + 4] + 2 * gns[i + 5];
        int16_t gns_wave = -gns[i - 5] - 2 * gns[i - 4] + 4 * gns[i - 1] + 9 * gns[i] -
            3 * gns[i + 4] - 2 * gns[i + 5] - gns[i + 6];
        int16_t gns_wave_2 = 8 * gns[i - 2] + 8 * gns[i - 1] - gns[i] - 9 * gns[i + 1] - gns[i + 2]
            + 2 * gns[i + 4] + gns[i + 5] - gns[i + 6];
        int16_t ivl_near = -2 * ivl[i - 3] + 5 * ivl[i - 2] + 9 * ivl[i - 1] + 6 * ivl[i + 1] +
            7 * ivl[i + 2] - ivl[i + 3] - ivl[i + 5];
        int16_t ivl_right = 2 * ivl[i - 5] - 2 * ivl[i - 3] + 5 * ivl[i - 2] - 5 * ivl[i + 1] +
            9 * ivl[i + 2] - 5 * ivl[i + 4] - ivl[i + 5];
        int16_t ivl_wave = -ivl[i - 5] - 4 * ivl[i - 2] - 9 * ivl[i - 1] + 6 * ivl[i] +
            4 * ivl[i + 1] + 6 * ivl[i + 3] + 2 * ivl[i + 5];
        int16_t ivl_wave_2 = -2 * ivl[i - 6] - 2 * ivl[i - 5] + 9 * ivl[i] + 3 * ivl[i + 1] -
            ivl[i + 3] - ivl[i + 4] - 2 * ivl[i + 5] - 2 * ivl[i + 6];
        int16_t ker_near = 3 * ker[i - 6] + 5 * ker[i - 5] + ker[i - 3] + 9 * ker[i - 2] +
            9 * ker[i + 2] - 3 * ker[i + 4] + 4 * ker[i + 5] + 4 * ker[i + 6];
        int16_t ker_wave = ker[i - 6] - 5 * ker[i - 3] + 5 * ker[i - 2] + ker[i - 1] - 7 * ker[i] +
            9 * ker[i + 2] - 3 * ker[i + 4];
        int16_t ker_wave_2 = 3 * ker[i - 3] + ker[i - 2] - 5 * ker[i - 1] + 9 * ker[i] -
            3 * ker[i + 1] - 3 * ker[i + 3] + 5 * ker[i + 4] - ker[i + 6];
        int16_t pdt_right = 2 * pdt[i - 3] + 2 * pdt[i - 2] + 6 * pdt[i] + 8 * pdt[i + 1] +
            6 * pdt[i + 2] + 9 * pdt[i + 3] + 7 * pdt[i + 4] + 2 * pdt[i + 5];
        int16_t pdt_right_2 = 3 * pdt[i - 4] - 3 * pdt[i - 2] + 6 * pdt[i - 1] - 9 * pdt[i] -
            3 * pdt[i + 2] - 2 * pdt[i + 3] + 9 * pdt[i + 4] + 8 * pdt[i + 5];
        int16_t pgs_near = -pgs[i - 6] + 5 * pgs[i - 1] + 9 * pgs[i + 1] - pgs[i + 5];
        int16_t pgs_near_2 = pgs[i - 6] + 2 * pgs[i - 5] + 4 * pgs[i - 4] + 5 * pgs[i - 2] +
            8 * pgs[i] + 4 * pgs[i + 1] + 9 * pgs[i + 2] + 5 * pgs[i + 3];
        int16_t pgs_right = -pgs[i - 6] - pgs[i - 4] - 2 * pgs[i - 3] + 9 * pgs[i + 2] +
            4 * pgs[i + 3];
        int16_t tcv_right = 6 * tcv[i - 6] - 3 * tcv[i - 5] + 5 * tcv[i - 2] + 4 * tcv[i] +
            3 * tcv[i + 1] + 8 * tcv[i + 3] + 6 * tcv[i + 4] + 9 * tcv[i + 5];
        int16_t tns_here = 9 * tns[i] - tns[i + 1] - tns[i + 2] - tns[i + 3];
        int16_t tns_right = -3 * tns[i - 6] + tns[i - 4] + 8 * tns[i - 1] + 6 * tns[i + 1] -
            3 * tns[i + 2] + 9 * tns[i + 3] + 6 * tns[i + 5] - 7 * tns[i + 6];
        int16_t tns_wave = tns[i - 5] + 2 * tns[i - 3] - 3 * tns[i - 2] + 9 * tns[i - 1] +
            tns[i + 1] - 3 * tns[i + 2];
        int coil_1 = 15 * pgs_near + 6 * tns_here - 4 * ivl_wave - 4 * ivl_right - 8 * gns_right >
            1829;
        int coil_2 = -1500 * cont_helix[i] - 1200 * cont_sheet[i] - 5 * gns_wave - 5 * pgs_near >
            30;
        int helix_1 = -15 * pgs_near_2 - 7 * tns_here - 6 * pdt_right - 4 * ivl_right - 7 * gns_wave
            > 1370;
        int helix_2 = -15 * pgs_near_2 + 3 * ker_wave - 6 * gns_left + 3 * ivl_wave_2 -
            2 * pdt_right > 1109;
        int helix_3 = -150 * pgs_near + 37 * ker_near - 30 * ker_wave_2 - 30 * ivl_right > 18290;
        int helix_4 = -15 * ker_near + 17 * ivl_near - 18 * pgs_near_2 - 16 * pdt_right +
            7 * pgs_near > 5407;
        int helix_5 = -150 * pgs_near + 21 * ker_near - 30 * pdt_right - 20 * ivl_near +
            20 * ivl_wave_2 > 11050;
        int helix_6 = -15 * ker_near + 10 * ivl_near - 12 * pdt_right_2 + 11 * gns_left > 4224;
        int sheet_1 = -15 * pgs_near_2 - 3 * ivl_wave_2 + 2 * ivl_wave + 4 * gns_wave > 643;
        int sheet_2 = 15 * pgs_near_2 + 8 * ivl_near - 16 * gns_wave + 5 * ivl_wave_2 + 3 * ker_near
            > 2759;
        int sheet_3 = -15 * tns_here - 31 * pgs_near + 10 * ivl_right - 8 * ker_wave_2 +
            5 * ivl_wave > 3435;
        int sheet_4 = -15 * pgs_near - 2 * ivl_wave + 2 * ivl_wave_2 + ivl_near - ivl_right > 686;
        int sheet_5 = 15 * ivl_wave_2 - 9 * ker_wave_2 - 24 * pgs_near - 7 * ivl_wave +
            7 * ivl_right > 3344;
        int sheet_6 = -15 * tns_wave + 35 * pgs_near - 10 * ivl_wave_2 - 8 * pgs_near_2 -
            10 * gns_left > 2550;
        int sheet_7 = 15 * pgs_near_2 + 5 * ivl_near + 3 * ker_near - 4 * gns_wave + 2 * gns_wave_2
            > 958;
        int sheet_8 = -15 * ivl_wave_2 + 11 * ivl_wave - 2015 * sheet_by_rule[i] + 5 * gns_wave >
            1851;
        int sheet_9 = -15 * pgs_right + 3 * ivl_wave + 2 * ivl_near - 2 * ivl_right + ker_wave_2 >
            460;
        int sheet_10 = -150 * pgs_right - 29 * tns_right + 30 * ivl_wave > 11400;
        for_helix[i] = -60 * ivl_wave_2 + 20000 * helix_5 + 19000 * helix_3 + 16000 * helix_2 +
            18000 * helix_4 + 13000 * helix_1 - 21 * tcv_right - 16000 * coil_2 + 11000 * helix_6 -
            10000 * sheet_3 - 10000 * sheet_1 + 20 * ivl_near - 11000 * sheet_2 + 20 * dws_wave -
            7000 * sheet_7 - 9000 * sheet_4 - 7000 * sheet_6 - 8000 * sheet_5 - 5000 * sheet_10 +
            3 * ker_wave;
        for_sheet[i] = -500 * pgs_near + 170 * ivl_wave_2 - 150 * pgs_near_2 - 80 * ker_wave -
            90 * ivl_right + 60 * ivl_near + 70 * gns_wave_2 + 40 * ivl_wave - 70 * gns_wave +
            12000 * sheet_9 + 60 * gns_right - 20000 * coil_2 - 30 * tns_wave + 12000 * sheet_3 +
            12000 * sheet_5 + 8000 * sheet_8 - 8000 * coil_1 + 6000 * sheet_6 - 10 * dws_wave +
            3000 * helix_1 + 4000 * init_sheet[i] - 2000 * helix_5;
        for_sheet_2[i] = -300 * pgs_near + 170 * pgs_right - 60 * pgs_near_2 + 80 * gns_right -
            20000 * coil_1 + 20 * pdt_right_2 + 10 * ivl_wave + 4000 * sheet_8 - 7000 * coil_2 -
            5000 * init_sheet[i] - 3000 * sheet_7 - 10 * gns_wave_2 + 3000 * helix_6 +
            3000 * sheet_5 - 1000 * cont_sheet[i] - 1000 * break_sheet[i] - 1000 * helix_3 -
            1000 * helix_4 + 1000 * sheet_2;
        all_helix += for_helix[i], all_sheet += for_sheet[i], all_sheet_2 += for_sheet_2[i];
    }
    for (int v = 0; v < 3; v++) memset(votes[v] + EDGE + n, 0, EDGE * sizeof(int));

    int64_t helix_total = 77 * all_helix - 19 * all_sheet + 29 * all_sheet_2;
    int64_t sheet_total = -66 * all_helix + 19 * all_sheet - 22 * all_sheet_2;
    for (long i = 0; i < n; i++) {
        int helix = 3 * for_helix[i - 5] + 5 * for_helix[i - 4] + 8 * for_helix[i - 3] +
            11 * for_helix[i - 2] + 13 * for_helix[i - 1] + 12 * for_helix[i] +
            12 * for_helix[i + 1] + 12 * for_helix[i + 2] + 8 * for_helix[i + 3] +
            6 * for_helix[i + 4] + 6 * for_helix[i + 5] + 4 * for_helix[i + 6] +
            2 * for_helix[i + 7] - for_sheet_2[i - 8] - 2 * for_sheet_2[i - 5] -
            3 * for_sheet_2[i - 4] - 6 * for_sheet_2[i - 3] - 13 * for_sheet_2[i - 2] -
            17 * for_sheet_2[i - 1] + 20 * for_sheet_2[i] + 14 * for_sheet_2[i + 1] +
            6 * for_sheet_2[i + 2] + for_sheet_2[i + 4] + 2 * for_sheet[i - 3] +
            4 * for_sheet[i - 2] + 7 * for_sheet[i - 1] + 5 * for_sheet[i] + for_sheet[i + 1] +
            2 * for_sheet[i + 2] - 2 * for_sheet[i + 7] + 38000 * helix_by_rule[i] - 246000;
        int sheet = for_sheet[i - 5] + 4 * for_sheet[i - 3] + 7 * for_sheet[i - 2] +
            13 * for_sheet[i - 1] + 13 * for_sheet[i] + 4 * for_sheet[i + 1] + 3 * for_sheet[i + 2]
            - for_sheet[i + 7] - 3 * for_helix[i - 8] - 4 * for_helix[i - 7] - 6 * for_helix[i - 6]
            - 6 * for_helix[i - 5] - 6 * for_helix[i - 4] - 6 * for_helix[i - 3] -
            3 * for_helix[i - 2] - 2 * for_helix[i + 2] - 3 * for_helix[i + 3] -
            3 * for_helix[i + 4] - 2 * for_helix[i + 5] - 3 * for_helix[i + 6] -
            3 * for_helix[i + 7] - 4 * for_helix[i + 8] + 4 * for_sheet_2[i - 7] +
            3 * for_sheet_2[i - 6] - 6 * for_sheet_2[i - 2] - 6 * for_sheet_2[i - 1] +
            6 * for_sheet_2[i] + for_sheet_2[i + 1] + 3 * for_sheet_2[i + 4] +
            2 * for_sheet_2[i + 5] + 3 * for_sheet_2[i + 7] + 70000 * sheet_by_rule[i] - 691000;
        int64_t h = helix * n + helix_total, e = sheet * n + sheet_total;
        int64_t c = 60 * coil_by_rule[i] * n;
        out[i] = (h >= e) & (h >= c) ? 0 : e >= c ? 1 : 2;
    }
}

void chou_fasman_refined(const int64_t *offsets, long records, const uint8_t *codes,
                         const int16_t scales[][32], const uint8_t *flags, uint8_t *out) {
    for (long r = 0; r < records; r++)
        record(codes + offsets[r], offsets[r + 1] - offsets[r], scales, flags, out + offsets[r]);
}
