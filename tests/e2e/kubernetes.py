"""The manifest, before a real kube-apiserver. `make test-kubernetes` runs this."""

import json
import socket

import yaml

from harness import ROOT, Child, eventually, run

PROGRAMS = ROOT / "build/kubernetes/bin"
MANIFEST = ROOT / "deploy/daemonset.yaml"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    return [each.getsockname()[1] for each in sockets]


def start_api_server(folder):
    """Returns the words that begin a kubectl command for it."""
    clients, peers, port = free_ports(3)
    etcd, key, tokens = f"http://127.0.0.1:{clients}", folder / "key.pem", folder / "tokens.csv"
    assert run(["openssl", "genrsa", "-out", key, 2048]).returncode == 0
    tokens.write_text("test,test,test,system:masters\n")
    urls = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
    Child([PROGRAMS / "etcd", f"--data-dir={folder}/etcd", *urls, f"--listen-peer-urls=http://127.0.0.1:{peers}"])
    settings = {
        "etcd-servers": etcd,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": tokens,
        "service-account-issuer": "https://localhost",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "disable-admission-plugins": "ServiceAccount",  # which needs a controller to make the default account
    }
    server = Child([PROGRAMS / "kube-apiserver", *(f"--{name}={value}" for name, value in settings.items())])
    kubectl = [PROGRAMS / "kubectl", f"--server=https://127.0.0.1:{port}", "--token=test", "--kubeconfig=/dev/null"]
    kubectl += [f"--certificate-authority={folder}/apiserver.crt", f"--cache-dir={folder}/cache"]
    eventually(lambda: server.process.poll() is not None or not run([*kubectl, "get", "--raw=/readyz"]).returncode, 0.5)
    assert server.process.poll() is None, "".join(server.errors)
    return kubectl


def test_a_real_api_server_accepts_the_manifest_and_its_pod(tmp_path):
    kubectl = start_api_server(tmp_path)
    apply = [*kubectl, "apply", "--validate=strict", "--warnings-as-errors", "-f"]
    template = list(yaml.safe_load_all(MANIFEST.read_text()))[1]["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "one", "namespace": "gctrace"},
        "spec": template["spec"],
    }

    for result in (run([*apply, MANIFEST]), run([*apply, "-"], input=json.dumps(pod))):
        assert result.returncode == 0 and "created" in result.stdout, result.stderr
    assert "hostPid" in run([*apply, "-"], input=MANIFEST.read_text().replace("hostPID", "hostPid")).stderr
