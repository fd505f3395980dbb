"""RETISCREEN_TEST_KUBERNETES names a folder with etcd, kube-apiserver, kubectl and docker-compose."""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.serving import wait_for
from tests.support import free_port, run, serving

pytestmark = pytest.mark.drill
INFRA = Path(__file__).parents[2] / "infra"


@pytest.fixture(scope="module")
def tools():
    if "RETISCREEN_TEST_KUBERNETES" not in os.environ:
        pytest.skip("RETISCREEN_TEST_KUBERNETES is not set")
    return Path(os.environ["RETISCREEN_TEST_KUBERNETES"])


@pytest.fixture(scope="module")
def kubectl(tools, tmp_path_factory):
    from cryptography.hazmat.primitives import serialization as s
    from cryptography.hazmat.primitives.asymmetric import rsa

    folder, token, port = tmp_path_factory.mktemp("kubernetes"), uuid.uuid4().hex, free_port()
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    key = rsa.generate_private_key(65537, 2048)
    (folder / "key").write_bytes(
        key.private_bytes(s.Encoding.PEM, s.PrivateFormat.TraditionalOpenSSL, s.NoEncryption())
    )
    (folder / "tokens").write_text(f"{token},tests,1,system:masters\n")
    etcd = [tools / "etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
    server = [tools / "kube-apiserver", f"--etcd-servers={client}", f"--cert-dir={folder}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--service-account-{name}-file={folder}/key" for name in ("key", "signing-key")]
    server += ["--service-account-issuer=https://127.0.0.1", f"--token-auth-file={folder}/tokens"]
    server += ["--service-cluster-ip-range=10.0.0.0/24"]
    command = [
        tools / "kubectl",
        f"--server=https://127.0.0.1:{port}",
        f"--token={token}",
        f"--cache-dir={folder}/cache",
    ]
    command += [f"--certificate-authority={folder}/apiserver.crt", f"--kubeconfig={os.devnull}", "--warnings-as-errors"]
    with serving(etcd, folder / "etcd.log", f"{client}/health"), serving(server, folder / "server.log"):
        wait_for(lambda: subprocess.run([*command, "get", "--raw=/readyz"], capture_output=True).returncode == 0, 120)
        run(*command, "apply", "--filename", INFRA / "kubernetes/storage.yaml")  # a dry run makes no namespace
        yield lambda *arguments, **options: run(*command, *arguments, **options)


def test_the_manifests_pass_a_server_side_dry_run(kubectl):
    applied = kubectl("apply", "--dry-run=server", "--kustomize", INFRA / "kubernetes").stdout
    assert applied.count("deployment.apps/") == 3


def test_the_job_that_prefects_worker_renders_passes_one_too(kubectl, tmp_path, monkeypatch):
    from kubernetes_asyncio.client import ApiClient, Configuration
    from prefect.client.schemas import FlowRun
    from prefect.settings import temporary_settings
    from prefect_kubernetes.worker import KubernetesWorker, KubernetesWorkerJobConfiguration

    launcher = list(YAML(typ="safe").load_all(INFRA / "kubernetes/workers.yaml"))[1]
    for variable in launcher["spec"]["template"]["spec"]["containers"][0]["env"]:
        if "INTEGRATIONS" in variable["name"]:
            monkeypatch.setenv(variable["name"], variable["value"])
    template = json.loads((INFRA / "kubernetes/gpu-job.json").read_text())

    flags = dict(flag.split("=", 1) for flag in kubectl("get", "--raw=/readyz").args[1:] if "=" in flag)

    async def render():
        connection = Configuration(flags["--server"], {"BearerToken": f"Bearer {flags['--token']}"})
        connection.ssl_ca_cert = flags["--certificate-authority"]
        job = await KubernetesWorkerJobConfiguration.from_template_and_values(template, {"gpus": 2})
        job.prepare_for_flow_run(FlowRun(flow_id=uuid.uuid4(), name="weekly"))
        async with ApiClient(connection) as client:
            await KubernetesWorker("retiscreen-gpu")._create_job(job, client)
        return job.job_manifest

    with temporary_settings({"PREFECT_API_URL": "http://127.0.0.1:9/api", "PREFECT_API_AUTH_STRING": "user:hunter2"}):
        manifest = asyncio.run(render())
    # Prefect demands these two in the pod, where Kubernetes has no such fields and drops them.
    for field in ("parallelism", "completions"):
        del manifest["spec"]["template"]["spec"][field]
    (path := tmp_path / "job.json").write_text(json.dumps(manifest))
    accepted = kubectl("create", "--dry-run=server", "--output=json", "--filename", path).stdout
    pod = json.loads(accepted)["spec"]["template"]["spec"]
    assert "hunter2" not in accepted
    assert pod["containers"][0]["args"] == ["prefect", "flow-run", "execute"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert pod["volumes"][1]["emptyDir"] == {"medium": "Memory", "sizeLimit": "16Gi"}
    assert pod["tolerations"][0]["key"] == "nvidia.com/gpu"

    path.write_text(json.dumps(manifest).replace('"runAsNonRoot": true', '"runAsNonRoot": false'))
    assert "PodSecurity" in kubectl("create", "--dry-run=server", "--filename", path, ok=False).stderr


def test_the_pods_that_kubeflows_pipeline_describes_pass_the_restricted_policy(kubectl, tmp_path):
    """Kubeflow's server makes the pods. This makes them from the same description, with what its SDK says it adds."""
    run(sys.executable, INFRA / "kubeflow/pipeline.py", "compile", tmp_path / "pipeline.yaml", "--image", "ours")
    pipeline, platform = YAML(typ="safe").load_all(tmp_path / "pipeline.yaml")
    added = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    added |= {"seccompProfile": {"type": "RuntimeDefault"}}
    pods = []
    for name, own in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items():
        given = pipeline["deploymentSpec"]["executors"][name]["container"]
        identity = own["securityContext"]
        identity |= {key: int(identity[key]) for key in ("runAsUser", "runAsGroup")}
        requests = {kind: given["resources"][f"resource{kind.title()}Request"] for kind in ("cpu", "memory")}
        container = {"name": "main", "image": given["image"], "securityContext": added | identity}
        container["resources"] = {"requests": requests}
        volumes = [{"name": "workspace", "persistentVolumeClaim": {"claimName": own["pvcMount"][0]["constant"]}}]
        for mount in own.get("emptyDirMounts", ()):
            volumes.append({"name": mount["volumeName"], "emptyDir": {"medium": mount["medium"]}})
        spec = {"containers": [container], "volumes": volumes, "tolerations": own.get("tolerations")}
        pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    described = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    kubectl("create", "serviceaccount", "default", "--namespace=retiscreen")  # a cluster's controller would
    create = "create", "--dry-run=server", "--namespace=retiscreen", "--filename", tmp_path / "pods.json"
    (tmp_path / "pods.json").write_text(described)
    assert kubectl(*create).stdout.count("pod/") == 10
    (tmp_path / "pods.json").write_text(described.replace('"runAsNonRoot": true', '"runAsNonRoot": null'))
    assert kubectl(*create, ok=False).stderr.count("violates PodSecurity") == 10


def test_compose_has_no_default_password_and_listens_only_on_localhost(tools, tmp_path):
    given = {"PREFECT_API_AUTH_STRING": "a:b", "S3_USER": "c", "S3_PASSWORD": "d", "WORKSPACE": str(tmp_path)}
    command = [tools / "docker-compose", "--file", INFRA / "compose.yaml", "config", "--format", "json"]
    for name in given:
        assert name in run(*command, ok=False, **given | {name: ""}).stderr
    services = json.loads(run(*command, **given).stdout)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", ())] == ["127.0.0.1"] * 2
