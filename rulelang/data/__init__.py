"""Files and Python objects, read into Batches."""
