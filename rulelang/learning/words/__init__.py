"""Refining on words: sparse weights for words, their views and the rules, under a grammar.

chain          the grammar that BIO labels imply, and observed labels as its states
cues           what is read round each position, and which row of weights that selects
templates      which cues a theory and its data get
tagger         the weights, and labelling by them
course         the settings of training
tagger_fit     the descent
word_refining  the whole job, and the figure on what is held out
stored_tagger  the model file's section
word_model     all that as a model
"""
