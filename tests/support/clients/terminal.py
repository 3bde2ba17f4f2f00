"""The command line, called in this process."""

import json

from typer.testing import CliRunner

from eneros_llm.cli.program import app


def invoke(line, typed=None):
    return CliRunner().invoke(app, line, input=typed, catch_exceptions=False)


def eneros(line, code=0, typed=None):
    result = invoke(line, typed)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in line else result.output
