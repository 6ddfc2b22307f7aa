import json

import pytest
from typer.testing import CliRunner

from onceward.cli.app import app


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ONCEWARD_STORE", raising=False)


@pytest.fixture
def onceward():
    """Runs a command in this process. Returns what it printed, parsed if that is JSON."""

    def invoke(*arguments, exits=0, as_text=False):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return (
            json.loads(result.output) if "--json" in arguments and not (exits or as_text) else result.output
        )

    return invoke
