"""Other people's programs, which `.ci/install-cluster-tools` installs."""

import os
import shutil
import socket
import subprocess

import pytest

from tests.support.data import REPOSITORY

_PATH = os.pathsep.join([str(REPOSITORY / ".tools" / "cluster" / "bin"), os.environ["PATH"]])


def program(name):
    path = shutil.which(name, path=_PATH)
    if path is None:
        reason = f"{name} is not installed; run .ci/install-cluster-tools"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return path


def run_program(name, *arguments, **options):
    """Its standard output. It must succeed."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
