"""Rules back out of a model of words: the words that it learned, as lists, and what each is worth.

    made_up      more sentences, with unseen words, for the model to label
    word_terms   the lists, and the other conditions that may be evidence
    term_fit     a few of those, with numbers that give the model's labels
    word_rules   all that as text, beside the user's rules

The new theory labels from left to right, so the user's rules can still read `label@-1`.
"""
