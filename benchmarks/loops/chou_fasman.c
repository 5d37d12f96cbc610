/* The flagship as a plain C loop.
 *
 * `symbols` holds each record's residues and then 5 bytes of padding.
 * Both tables are indexed by the residue's code.
 * `values` packs Table 1 in hundredths, 16 bits each from the low end: helix former, helix breaker,
 * sheet former, sheet breaker. `flags` holds, from bit 0: NYPG, NYPGKIDTSRC, KSHNPE, KSHNPEARGD, P, PE.
 * `out` gets helix | sheet << 1 | coil << 2. */
#include <stddef.h>
#include <stdint.h>

static void record(const uint8_t *symbols, size_t n, const uint64_t *values, const uint8_t *flags,
                 uint8_t *out) {
    int helix = 0, sheet = 0, coil = 1;
    for (size_t i = 0; i < n; i++) {
        const uint8_t *s = symbols + i;
        uint64_t five = values[s[0]] + values[s[1]] + values[s[2]] + values[s[3]] + values[s[4]];
        uint64_t six = five + values[s[5]];
        int init_helix = ((six & 0xffff) > 400) & (((six >> 16) & 0xffff) < 200);
        int init_sheet = (((five >> 32) & 0xffff) > 300) & ((five >> 48) < 200);
        int here = flags[s[0]], next = flags[s[1]];
        int break_helix = here & (next >> 1) & 1;
        int break_sheet = (here >> 2) & (next >> 3) & 1;
        int cont_helix = !((here >> 4) & 1) & !break_helix;
        int cont_sheet = !((here >> 5) & 1) & !break_sheet;
        coil = (helix & break_helix) | (sheet & break_sheet) | (coil & !init_helix & !init_sheet);
        helix = init_helix | (helix & cont_helix);
        sheet = init_sheet | (sheet & cont_sheet);
        out[i] = helix | sheet << 1 | coil << 2;
    }
}

void chou_fasman(const int64_t *offsets, size_t records, const uint8_t *symbols,
                 const uint64_t *values, const uint8_t *flags, uint8_t *out) {
    for (size_t r = 0; r < records; r++)
        record(symbols + offsets[r] + 5 * r, offsets[r + 1] - offsets[r], values, flags,
               out + offsets[r]);
}
