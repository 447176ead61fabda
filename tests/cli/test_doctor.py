from pickcite.cli import main
from tests.mock_server import MockServer, refuse, save_tokenizer


def test_a_sound_model_passes(run, small_engine):
    status, out, _ = run(small_engine, "doctor")
    assert (status, "FAIL" in out) == (0, False)
    for line in ("In its own format, several a reply", "Enforced, by xgrammar", "plain cases"):
        assert line in out


def test_each_failure_comes_with_its_cure(tmp_path, capsys):
    with MockServer(save_tokenizer(tmp_path)) as server:
        server.enforces = False
        server.script += [lambda handler: handler.reply(200, {"choices": [{}]})] * 99
        assert main(["doctor", "--server", server.url]) == 1
    out = " ".join(capsys.readouterr().out.split())
    assert "FAIL Grammar Does not work." in out
    for cure in ("without --reasoning-parser", "logprob_token_ids", "Raise max_model_len"):
        assert cure in out


def test_a_decision_server_that_does_not_serve_the_model_is_named(capsys):
    with MockServer("no tokenizer") as server:
        server.script += [refuse(501, "Unsupported architecture")] * 99
        assert main(["doctor", "--server", server.url, "--protocol", "systemone"]) == 1
    assert "Unsupported architecture" in " ".join(capsys.readouterr().out.split())
