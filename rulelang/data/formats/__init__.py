"""One reader for each file format, and telling the formats apart."""
