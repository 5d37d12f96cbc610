/* chunking: the first class that holds, by early exits. A tag or a word is looked up once, as a bit
 * for each set that it is in; loops.py lists the sets, in the order of these names. */
#include <stdint.h>

enum { NN, NNP, CD, DOLLAR, HASH, JJ, JJR, JJS, RB, DT, OTHER_DT, PRP, OTHER_PRP, FINITE, MD, VBN,
       VBG, VB, TO, CC, COMMA, QUOTE, IN, WRB, RP, UH, PAD };
enum { AUXILIARY, NEGATION, DAY, ROUGH, LINKING, OPENER, AND, THAN, SMALL, BECAUSE, OF, WHEN,
       PARTICLE };
enum { I_NP, I_VP, I_ADJP, I_ADVP, I_PP, B_PRT, B_SBAR, B_ADJP, B_NP, B_VP, B_PP, B_ADVP, B_INTJ, O };
enum { LONGEST = 1000 };

#define B(x) (1u << x)
#define NOUN (B(NN) | B(NNP))
#define NUMBER (B(CD) | B(DOLLAR) | B(HASH))
#define NOMINAL (NOUN | NUMBER)
#define ADJECTIVE (B(JJ) | B(JJR) | B(JJS))
#define PRONOUN (B(PRP) | B(OTHER_PRP))
#define PARTICIPLE (B(VBN) | B(VBG))
#define VERB (B(FINITE) | PARTICIPLE | B(VB))
#define P(k, set) (p[k] & (set))
#define W(k, set) (w[k] & B(set))
#define AFTER_AUXILIARY (P(-1, B(MD) | B(TO)) || W(-1, AUXILIARY))
#define VERB_AHEAD (P(1, VERB) || (P(1, B(RB)) && P(2, VERB)))

static int noun_ahead(const uint32_t *p) {
    return P(1, NOMINAL) || (P(1, ADJECTIVE | PARTICIPLE) && P(2, NOMINAL)) ||
           (P(1, ADJECTIVE) && P(2, ADJECTIVE | B(CC) | B(COMMA)) && P(3, ADJECTIVE | NOMINAL) &&
            !P(4, VERB));
}

static int label(const uint32_t *p, const uint32_t *w, int before) {
    int after_vp = before == B_VP || before == I_VP;
    if (before == B_NP || before == I_NP) {
        if (P(0, NOUN) && !P(-1, PRONOUN) && !W(0, DAY)) return I_NP;
        if (!P(-1, NOUN | PRONOUN | B(CD)) &&
            (P(0, NOMINAL | ADJECTIVE | B(DT)) ||
             (P(0, PARTICIPLE | B(RB) | B(QUOTE) | B(CC) | B(COMMA)) && noun_ahead(p)) ||
             (P(0, B(RB)) && P(1, ADJECTIVE))))
            return I_NP;
        if ((P(0, NUMBER) || (P(0, ADJECTIVE) && noun_ahead(p) && !W(0, DAY))) &&
            P(-1, NUMBER | B(NNP)))
            return I_NP;
        if (P(0, B(CC)) && ((P(-1, B(NNP)) && P(1, B(NNP)) && (W(0, AND) || !P(2, B(NNP)))) ||
                            (P(-1, B(NN)) && P(1, B(NN)))))
            return I_NP;
        if (W(0, THAN) && P(-1, B(JJR)) && P(1, NUMBER)) return I_NP;
        if (P(0, B(TO)) && P(-1, B(CD)) && P(-2, B(DOLLAR)) && P(1, B(DOLLAR))) return I_NP;
    } else if (after_vp) {
        if ((P(0, VERB) && (!P(0, B(FINITE)) || AFTER_AUXILIARY || P(-1, B(RB)))) ||
            (P(0, B(RB)) && VERB_AHEAD) ||
            (P(0, B(TO)) && (P(1, B(VB)) || (P(1, B(RB)) && P(2, B(VB))))) ||
            (P(0, B(CC)) && P(1, B(VB)) && P(-1, B(VB))) || P(-1, B(TO)))
            return I_VP;
    } else if (before == B_ADJP || before == I_ADJP) {
        if ((P(0, ADJECTIVE) && P(-1, B(RB) | B(CC))) ||
            (P(0, B(CC)) && P(1, ADJECTIVE) && !P(2, NOMINAL)))
            return I_ADJP;
    } else if (before == B_ADVP) {
        if (P(0, B(RB)) && !W(0, NEGATION) && !P(-1, B(WRB))) return I_ADVP;
    } else if (W(0, OF) && before == B_PP && W(-1, BECAUSE))
        return I_PP;
    if (P(0, B(RP)) ||
        (W(0, PARTICLE) && P(-1, VERB) && !P(1, NUMBER) && !W(1, OF) && !AFTER_AUXILIARY))
        return B_PRT;
    if (P(0, B(IN)) &&
        ((W(0, OPENER) && !W(1, OF)) || (W(0, WHEN) && P(1, B(PRP)) && P(2, B(FINITE)))))
        return B_SBAR;
    if (P(0, ADJECTIVE) && !noun_ahead(p) && !(W(1, THAN) && P(2, NUMBER)) &&
        (P(0, B(JJ)) || after_vp))
        return B_ADJP;
    if (P(0, B(RB)) && P(1, B(JJ) | B(JJR)) && !P(2, NOMINAL) && !W(0, NEGATION)) return B_ADJP;
    if (P(0, NOMINAL | B(DT) | B(OTHER_DT) | PRONOUN | ADJECTIVE) ||
        (W(0, ROUGH) && P(1, NUMBER)) ||
        (P(0, B(RB)) && P(1, ADJECTIVE) && P(2, NOMINAL) && !W(0, NEGATION) && !AFTER_AUXILIARY) ||
        (P(0, B(VBN)) && P(1, NOUN) && P(-1, B(IN) | B(COMMA) | B(PAD))))
        return B_NP;
    if ((P(0, VERB) && !W(0, LINKING)) ||
        (P(0, B(TO)) && VERB_AHEAD && (P(1, B(VB)) || P(2, B(VB)))))
        return B_VP;
    if ((P(0, B(IN) | B(TO)) && !W(0, SMALL)) || W(0, LINKING)) return B_PP;
    if ((P(0, B(RB) | B(WRB)) && !W(0, NEGATION)) || W(0, SMALL)) return B_ADVP;
    return P(0, B(UH)) ? B_INTJ : O;
}

void chunking(const int64_t *offsets, long records, const int32_t *words, const uint32_t *of_word,
              const uint8_t *tags, const uint32_t *of_tag, uint8_t *restrict out) {
    uint32_t p[LONGEST + 6] = {B(PAD), B(PAD)}, w[LONGEST + 6] = {0};
    for (long r = 0; r < records; r++) {
        long at = offsets[r], n = offsets[r + 1] - at;
        for (long i = 0; i < n; i++)
            p[2 + i] = of_tag[tags[at + i]], w[2 + i] = of_word[words[at + i]];
        for (int k = 0; k < 4; k++) p[2 + n + k] = B(PAD), w[2 + n + k] = 0;
        for (long i = 0, before = O; i < n; i++)
            out[at + i] = before = label(p + 2 + i, w + 2 + i, before);
    }
}
