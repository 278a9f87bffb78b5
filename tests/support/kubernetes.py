"""A real kube-apiserver and etcd on loopback, with a private CA and client certificates."""

from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import httpx2

from .certificates import Certificates
from .daemons import running, wait_until_ready
from .needs import program
from .serving import free_port


class Cluster(NamedTuple):
    url: str
    certificates: Certificates
    """Its client certificate is an administrator's."""

    def client(self):
        context = self.certificates.client_context()
        return httpx2.Client(base_url=self.url, verify=context, trust_env=False, timeout=60)


@contextmanager
def running_kubernetes(folder):
    """No controller or kubelet runs, so objects are only stored."""
    programs = program("etcd"), program("kube-apiserver")
    certificates = Certificates(folder, organization="system:masters")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()  # fmt: skip
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    apiserver = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "tls-cert-file": certificates.server_cert,
        "tls-private-key-file": certificates.server_key,
        "client-ca-file": certificates.ca,
        "service-account-key-file": certificates.server_key,
        "service-account-signing-key-file": certificates.server_key,
        "service-account-issuer": f"https://127.0.0.1:{port}",
        "service-cluster-ip-range": "10.0.0.0/24",
        "authorization-mode": "RBAC",
        # It would refuse pods until a controller has made each namespace's account.
        "disable-admission-plugins": "ServiceAccount",
    }
    cluster, log = Cluster(f"https://127.0.0.1:{port}", certificates), folder / "output.log"
    with ExitStack() as stack:
        output = stack.enter_context(log.open("wb"))
        for binary, options in zip(programs, (etcd, apiserver), strict=True):
            command = [binary, *(f"--{name}={value}" for name, value in options.items())]
            process = stack.enter_context(running(command, stdout=output, stderr=output, env={}))
        with cluster.client() as client:
            wait_until_ready(process, lambda: client.get("/readyz").is_success, log)
        yield cluster
