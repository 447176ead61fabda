import pytest

from pickcite.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder of its own, on an engine that is already loaded."""
    monkeypatch.chdir(tmp_path)

    def run(engine, *arguments):
        monkeypatch.setattr("pickcite.engines.loading._shared", {})
        monkeypatch.setattr("pickcite.engines.loading.load", lambda model: engine)
        return main([*arguments, "--model", engine.model]), *capsys.readouterr()

    return run
