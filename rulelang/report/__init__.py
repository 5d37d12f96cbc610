"""Results to look at: a page for a whole data set, and a figure of one record."""
