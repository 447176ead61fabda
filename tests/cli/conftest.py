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


@pytest.fixture
def refusal(monkeypatch, capsys, tmp_path):
    """Runs a command that must fail without loading a model, and returns its message."""
    monkeypatch.chdir(tmp_path)

    def refusal(*arguments, status=1):
        monkeypatch.setattr("pickcite.engines.loading.load", lambda model: 1 / 0)
        assert main(arguments) == status
        return capsys.readouterr().err

    return refusal
