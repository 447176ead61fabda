from pathlib import Path

import pytest

from pickcite import EngineError
from pickcite.cli import main
from tests.cli.test_classify import LABELS, engine

ROWS = "".join(f"pay {n},billing\nout {n},login\n" for n in range(6))


@pytest.fixture
def loaded_with(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("text,label\n" + ROWS)

    def loaded_with(*arguments):
        def load(model, **options):
            given.append(options.get("quantization"))
            raise EngineError("That is all.")

        given = []
        monkeypatch.setattr("pickcite.engines.loading._shared", {})
        monkeypatch.setattr("pickcite.engines.loading.load", load)
        main(arguments)
        return given[0]

    return loaded_with


@pytest.mark.parametrize(
    ("arguments", "quantization"),
    [
        (["demo"], "auto"),
        (["classify", "in.csv", *LABELS], "auto"),
        (["demo", "--quantization", "none"], None),
        (["demo", "--model", "other"], None),
        (["demo", "--model", "other", "--quantization", "int4"], "int4"),
        (["demo", "--engine-kwargs", '{"dtype": "float32"}'], None),
        (["fit", "in.csv"], None),
    ],
)
def test_only_the_default_model_is_quantized_unasked(loaded_with, arguments, quantization):
    assert loaded_with(*arguments) == quantization


@pytest.mark.parametrize(("precision", "quantization"), [("int4", "int4"), ("float32", None)])
def test_a_saved_classifier_runs_as_it_was_fitted(run, loaded_with, precision, quantization):
    (fitted := engine()).precision = precision
    assert run(fitted, "fit", "in.csv", "--none-of-these", "-o", "c.json")[0] == 0
    assert loaded_with("classify", "in.csv", "--classifier", "c.json") == quantization
