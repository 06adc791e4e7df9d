"""Does the kubelet's job with plain processes: a container's own command, variables and probes.

Only places change: volumes become folders, and hosts and ports become the test's own on loopback.
"""

import os
import socket
import sys
from contextlib import chdir, suppress
from pathlib import Path

import requests

from tests.k8s.manifests import IMAGE_ENTRYPOINT, IMAGE_ENVIRONMENT
from tests.support.processes import Background
from tests.support.programs import free_port

API_TOKEN = "a-long-random-token-for-this-test"
# With empty keys nothing can log in to Shioaji.
SECRETS = {
    "twtick-api": {"API_TOKEN": API_TOKEN},
    "twtick-shioaji": {"SHIOAJI_API_KEY": "", "SHIOAJI_SECRET_KEY": ""},
}


class Pod(Background):
    def __init__(self, container, ports, environment, log_path):
        self.container, self.ports = container, ports
        command = container.get("command", IMAGE_ENTRYPOINT) + container["args"]
        with chdir(environment["TWTICK_HOME"]):
            super().__init__(command, environment, log_path)

    def get(self, port, path, **options):
        return requests.get(f"http://127.0.0.1:{self.ports[port]}{path}", timeout=60, **options)

    def passes(self, kind):
        """One try of the startup, liveness or readiness probe. An absent one passes."""
        probe = self.container.get(f"{kind}Probe", {})
        with suppress(OSError):
            if call := probe.get("httpGet"):
                return self.get(call["port"], call["path"]).ok
            if call := probe.get("tcpSocket"):
                socket.create_connection(("127.0.0.1", self.ports[call["port"]]), 60).close()
            return True
        return False

    def wait_for(self, *kinds):
        for kind in kinds:
            self.wait_until(lambda kind=kind: self.passes(kind), f"the {kind} probe")


class Node:
    """Runs pods of the bundled overlay, with `servers` in place of its Kafka and QuestDB."""

    def __init__(self, servers, folder):
        self.folder, self.pods = folder, []
        self.kafka = servers.environment["KAFKA_BOOTSTRAP_SERVERS"]
        self.questdb = servers.environment["QUESTDB_URL"]
        self._bytewax_port = free_port()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pod in self.pods:
            pod.kill()
            print(f"--- {pod.log_path.name}\n{pod.log[-3000:]}")

    def start(self, manifests, workload, ordinal=0):
        name, container = f"{workload}-{ordinal}", manifests.twtick_containers[workload]
        fields = {"metadata.name": name, "metadata.namespace": "twtick"}
        environment = IMAGE_ENVIRONMENT | manifests.environment(container, fields, SECRETS)
        declared = {port["name"]: port["containerPort"] for port in container["ports"]}
        ports = {port: free_port() for port in declared}
        places = self._hosts(manifests) | {str(declared[port]): str(ports[port]) for port in ports}
        environment = {
            variable: self._on_volume(manifests, workload, name, places.get(value, value))
            for variable, value in environment.items()
            if variable != "PATH"
        }
        assert environment["KAFKA_BOOTSTRAP_SERVERS"] == self.kafka
        assert environment["QUESTDB_URL"] == self.questdb
        assert environment.get("BARS_ADDRESS", "127.").startswith("127.")
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
        environment["BACKFILL_DOWNLOAD"] = "false"  # Tests never ask the exchange.
        pod = Pod(container, ports, environment, self.folder / f"{name}.{len(self.pods)}.log")
        self.pods.append(pod)
        return pod

    def _hosts(self, manifests):
        """Only the names that the manifests' own Services would answer to are replaced."""

        def port(service):
            return manifests.named("Service", service)["spec"]["ports"][0]["port"]

        headless = manifests.named("StatefulSet", "bars")["spec"]["serviceName"]
        peers = f"bars-{{id}}.{headless}.twtick.svc.cluster.local:{port(headless)}"
        return {
            "0.0.0.0": "127.0.0.1",
            f"kafka:{port('kafka')}": self.kafka,
            f"http://questdb:{port('questdb')}": self.questdb,
            peers: f"127.0.0.1{{id}}:{self._bytewax_port}",
        }

    def _on_volume(self, manifests, workload, pod_name, value):
        """A path must lie on a volume, since the root is read-only. Claims outlive their pods."""
        if not value.startswith("/"):
            return value
        mounts = manifests.twtick_containers[workload]["volumeMounts"]
        [mount] = [each for each in mounts if Path(value).is_relative_to(each["mountPath"])]
        volumes = manifests.templates[workload]["spec"]["volumes"]
        is_temporary = any(each["name"] == mount["name"] and "emptyDir" in each for each in volumes)
        volume = self.folder / f"{mount['name']}-{len(self.pods) if is_temporary else pod_name}"
        volume.mkdir(exist_ok=True)
        return str(volume / Path(value).relative_to(mount["mountPath"]))
