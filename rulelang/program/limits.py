"""The stated limits. `docs/language.md` lists them for users."""

OFFSET = 100_000
"""The farthest offset, in either direction."""

WINDOW = 100_000
"""The most terms in one window."""

STEP = 100
"""The largest `by` of a scan or a feature."""

TERMS = 1_000_000
"""The largest theory, once its windows are written out. All else is counted as the number of terms
that take as long to check, so that this one limit bounds that time."""

TERMS_PER_TOKEN, TERMS_PER_STEP = 2, 15
"""A step is one of the definitions that a scan, a window in time or a function is made of."""

LIST_BYTES_PER_TERM, MATRIX_BYTES_PER_TERM = 100, 16

NESTING = 100
"""The deepest nesting of brackets and operators in a statement."""

INCLUDE_DEPTH = 32

TOKENS = 400_000
"""The most words, numbers and marks in a theory's rule files and tables."""

THEORY_BYTES = 16 << 20
"""The largest rule file, or file of a table or a matrix."""

LIST_BYTES = 64 << 20
"""The largest file of a `list`."""

PHRASE = 100
"""The most words in an entry of a list."""

VIEW = 100
"""The longest prefix or suffix, and the longest run in a shape."""

CLASSES = 255

WORD = 16
"""The most symbols in a table's key."""

WORDS = 1 << 16
"""The most words that the letters of a table's keys may make."""

MATRIX = 200
"""The most places in a weight matrix."""

DIGITS = 30
"""The most digits on either side of a written number's decimal point."""

INPUT_DIGITS = 18
"""The most digits in a `number` input, its decimal places included, so that it fits an int64."""

TIME_PLACES = 6
"""A time is a number of seconds, kept to the microsecond."""

DURATION = 10**12
"""In seconds: longer than from the year 1 to 9999, so any longer one means the same."""

FUNCTION_PLACES = 9
"""What `std`, `sqrt`, `log` and `exp` are rounded to, unless a value declares its places."""

BITS = 256
"""The widest integer that a theory's arithmetic may need."""

RECORD_LENGTH = 1 << 40

STATES = 5_000
"""The most states in a grammar's automaton."""

EARNED_PLACES = 9
"""What a path earns at one position is rounded to this many decimal places, if it has more."""

STEPS_PER_CHARACTER = 1_000
"""The steps that a short `matches` pattern may take, for each character of a symbol."""

PATTERN_STEPS = 5_000_000
"""The most on one symbol, where `re` cannot be trusted with it."""
