"""Tables of any origin: their dialect, what each column is for, and their numbers."""
