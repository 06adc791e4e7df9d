"""Installed outside the checkout, twtick still does its main job."""

import os
import subprocess
import sys

import pytest

from tests.support.data import REPOSITORY, assert_same_rows, reference_bars, reference_trades
from tests.support.trade_files import cut_file


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def built_wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_the_installed_command_records_a_day(servers, tmp_path, source):
    venv, path = tmp_path / "venv", cut_file(tmp_path, "2024_12_26", {"TE"})
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "-c", REPOSITORY / "constraints.txt", source(tmp_path))
    twtick, variables = venv / "bin" / "twtick", os.environ | servers.environment
    variables.pop("PYTHONPATH", None)

    subprocess.run([twtick, "--help"], env=variables, check=True)
    subprocess.run([twtick, "replay", path], env=variables, check=True)
    servers.wait_stored(
        servers.spawn(twtick, "run", "bars", "--snapshot-seconds", 1, PYTHONPATH="")
    )

    assert_same_rows(servers.frame("bars_1m"), reference_bars(reference_trades(path)))
