import pytest
from cluster_support import BLOCK, THEORY, Servers, fasta, run, sequences, table


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    pytest.importorskip("distributed")
    started = Servers(tmp_path_factory.mktemp("servers"), 2)
    try:
        with started.client() as client:
            client.wait_for_workers(2, timeout=60)
        yield started
    finally:
        started.close()


@pytest.fixture(scope="session")
def proteins():
    return sequences(3200)


@pytest.fixture
def folder(tmp_path, monkeypatch, proteins):
    """The working folder, which is not the workers'."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(THEORY)
    (tmp_path / "p.fa").write_text(fasta(proteins))
    (tmp_path / "p.csv").write_text(table(proteins[:1800]))
    return tmp_path


@pytest.fixture
def written(monkeypatch):
    """The parts whose output was taken, with blocks so small that these files have several."""
    from rulelang.cli import cluster_options, crossval, data_options
    from rulelang.cluster.ordering import InOrder

    given, take, parts = data_options.given_sources, InOrder._take, []

    def spy(self):
        part = self._begun[0].part
        if stood := take(self):
            parts.append(part)
        return stood

    for module in (cluster_options, crossval, data_options):
        monkeypatch.setattr(
            module, "given_sources", lambda paths, each: given(paths, {**each, "block_size": BLOCK})
        )
    monkeypatch.setattr(InOrder, "_take", spy)
    return parts


@pytest.fixture
def same(servers, folder, written):
    """Runs a command both ways. `cut` is whether all of it must have been done in ranges."""

    def check(*arguments, code=0, cut=True):
        alone = run(*arguments)
        written.clear()
        shared = run(*arguments, "--cluster", servers.address)
        assert (shared[0], shared[2]) == (code, alone[2])
        assert (shared == alone) is True  # pytest would take minutes to show a difference
        if cut:
            assert len(written) > 2 and all(part.range for part in written)
        return alone

    return check
