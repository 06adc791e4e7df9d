"""A real Prometheus on loopback, with twtick's configuration and the test's own targets."""

import math
import os
from contextlib import suppress

import requests
import yaml

from tests.support.data import REPOSITORY
from tests.support.processes import Background
from tests.support.programs import free_port, program

FOLDER = REPOSITORY / "grafana" / "prometheus"


class Prometheus(Background):
    def __init__(self, folder, targets):
        config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
        [job] = config["scrape_configs"]
        job["static_configs"] = [{"targets": targets}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._address = f"127.0.0.1:{free_port()}"
        command = [
            program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        super().__init__(command, {"PATH": os.defpath}, folder / "prometheus.log")

    def get(self, path, **parameters):
        reply = requests.get(f"http://{self._address}/api/v1/{path}", parameters, timeout=60)
        assert reply.ok, reply.text
        return reply.json()["data"]

    def is_ready(self):
        with suppress(OSError):
            return requests.get(f"http://{self._address}/-/ready", timeout=60).ok
        return False

    def query(self, expression):
        """Each series' labels and value now. NaN is not data, and is left out."""
        found = self.get("query", query=expression)["result"]
        values = ((each["metric"], float(each["value"][1])) for each in found)
        return [(labels, value) for labels, value in values if math.isfinite(value)]
