"""A real Kubernetes control plane on loopback. It has no nodes, so its pods never start."""

import json
import os
import secrets
from contextlib import ExitStack, contextmanager, suppress

import requests

from tests.support.processes import Background
from tests.support.programs import free_port, program, run_program

_CONTROLLERS = "deployment,replicaset,statefulset,job,serviceaccount"


class ApiServer:
    def __init__(self, url, token, certificate):
        self._url = url
        self._session = requests.Session()
        self._session.trust_env, self._session.verify = False, str(certificate)
        self._session.headers["Authorization"] = f"Bearer {token}"

    def is_ready(self):
        with suppress(OSError):
            return self._session.get(f"{self._url}/readyz", timeout=60).ok
        return False

    def get(self, path):
        reply = self._session.get(self._url + path, timeout=60)
        assert reply.ok, reply.text
        return reply.json()

    def apply(self, manifest):
        """As `kubectl apply --server-side --validate=strict` does."""
        version, metadata = manifest["apiVersion"], manifest["metadata"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        resources = self.get(group)["resources"]
        plural = next(each["name"] for each in resources if each["kind"] == manifest["kind"])
        scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        return self._session.patch(
            f"{self._url}{group}{scope}/{plural}/{metadata['name']}",
            params={"fieldManager": "test", "fieldValidation": "Strict", "force": "true"},
            headers={"Content-Type": "application/apply-patch+yaml"},
            data=json.dumps(manifest),
            timeout=60,
        )


@contextmanager
def control_plane(folder):
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    url, key, certificate = f"https://127.0.0.1:{port}", folder / "key", folder / "apiserver.crt"
    run_program("openssl", "genrsa", "-out", key, 2048)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": url, "certificate-authority": str(certificate)}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    with ExitStack() as started:

        def start(name, **flags):
            options = (f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items())
            process = Background(
                [program(name), *options], {"PATH": os.defpath}, folder / f"{name}.log"
            )
            started.callback(process.kill)
            return process

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        server = start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            cert_dir=folder,
            token_auth_file=folder / "tokens",
            service_account_issuer=url,
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.96.0.0/24",
        )
        api = ApiServer(url, token, certificate)
        server.wait_until(api.is_ready, "the API server", seconds=300)
        start(
            "kube-controller-manager",
            kubeconfig=folder / "kubeconfig",
            controllers=_CONTROLLERS,
            secure_port=0,
            leader_elect="false",
        )
        yield api
