"""The rendered overlays, and what the image adds to them."""

import json
import re
import shutil
from functools import cache

import yaml

from tests.support.data import REPOSITORY
from tests.support.programs import run_program

OVERLAYS = ("bundled", "external")
K8S = REPOSITORY / "k8s"

_DOCKERFILE = (REPOSITORY / "Dockerfile").read_text()
IMAGE_ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", _DOCKERFILE, re.MULTILINE)[1])
IMAGE_ENVIRONMENT = dict(re.findall(r"^ENV (\w+)=(.*)", _DOCKERFILE, re.MULTILINE))


class Manifests(list):
    def of_kind(self, *kinds):
        return [each for each in self if each["kind"] in kinds]

    def named(self, kind, name):
        [found] = [each for each in self.of_kind(kind) if each["metadata"]["name"] == name]
        return found

    @property
    def templates(self):
        """Each workload's pod template, by name."""
        return {
            each["metadata"]["name"]: each["spec"].get("jobTemplate", each)["spec"]["template"]
            for each in self.of_kind("Deployment", "StatefulSet", "CronJob")
        }

    @property
    def twtick_containers(self):
        containers = {name: each["spec"]["containers"][0] for name, each in self.templates.items()}
        return {name: each for name, each in containers.items() if each["name"] == "twtick"}

    def environment(self, container, fields, secrets):
        """A container's variables, by the kubelet's rules."""
        found = {}
        for source in container.get("envFrom", []):
            if "configMapRef" in source:
                found |= self.named("ConfigMap", source["configMapRef"]["name"])["data"]
            else:
                assert source["secretRef"]["optional"] or source["secretRef"]["name"] in secrets
                found |= secrets.get(source["secretRef"]["name"], {})
        for variable in container.get("env", []):
            name, source = variable["name"], variable.get("valueFrom", {})
            if "fieldRef" in source:
                found[name] = fields[source["fieldRef"]["fieldPath"]]
            elif secret := source.get("secretKeyRef"):
                if secret["name"] in secrets or not secret.get("optional"):
                    found[name] = secrets[secret["name"]][secret["key"]]
            else:
                found[name] = re.sub(r"\$\((\w+)\)", lambda it: found[it[1]], variable["value"])
        return found


@cache
def render(overlay, root=K8S):
    return Manifests(
        yaml.safe_load_all(run_program("kustomize", "build", root / "overlays" / overlay))
    )


def scaled(replicas, folder):
    """The bundled overlay after the one edit that the docs describe."""
    root = shutil.copytree(K8S, folder / f"k8s-{replicas}", dirs_exist_ok=True)
    bars = root / "base" / "bars.yaml"
    edited, count = re.subn(r"replicas: \d+", f"replicas: {replicas}", bars.read_text())
    assert count == 1
    bars.write_text(edited)
    return render("bundled", root)
