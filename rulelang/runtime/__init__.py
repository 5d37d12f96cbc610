"""What the rest runs on: generated machine code, threads, the cache, and safe file writing."""
