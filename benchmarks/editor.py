"""How long after an edit to the flagship a client has its diagnostics, over stdio.

python benchmarks/editor.py
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parent.parent / "tests" / "domains"))

from editor_client import Editor

import rulelang

TYPED = "turn :- sum(k in 0..3: helix-breaker(amino-acid@k)) > 2, not helix@-1."


def main():
    head, mark, tail = rulelang.load("chou_fasman").text.partition("% The state.")
    editor, times, wrong = Editor(), [], 0
    with tempfile.TemporaryDirectory() as folder:
        uri = (Path(folder) / "flagship.rules").as_uri()
        editor.write(uri, head + mark + tail)
        for end in range(1, len(TYPED) + 1):
            began = time.perf_counter()
            found = editor.write(uri, f"{head}{TYPED[:end]}\n{mark}{tail}")
            times.append(1000 * (time.perf_counter() - began))
            wrong += any(each.severity == 1 for each in found)
    editor.stop()
    assert wrong == len(TYPED) - 1
    print(f"{len(times)} keystrokes: median {median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
