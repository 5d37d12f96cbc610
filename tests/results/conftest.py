import pytest

from rulelang.output import joining


@pytest.fixture(scope="module", params=[float("inf"), 0], ids=["python", "compiled"])
def way(request):
    """Runs a test with each of the two ways of joining rows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joining, "_WORTH_COMPILING", request.param)
        yield
