"""Results to look at: a page for a whole data set, and a figure of one record.

The page (`front/`) draws nothing but answers to questions. `rulelang view` works each one out when
it is asked, and `rulelang report` packs some of them into a file.

page_study    one theory or model on some data       overview      what the page starts from
answers       the questions, and who answers them    page          the HTML, and the file's budgets
record_tiles  a stretch of a record, at any scale    record_facts  its curves, bars and prover
proof_rows    explanations                           sections      the tables below the record
place_sets    the places behind each figure          matches       features, chunks and events
"""
