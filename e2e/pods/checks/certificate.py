"""The serving certificate can be renewed at any time, with no gap in injection or history."""

import base64
import json
import socket
import ssl
import time

import release
from harness import expect, note
from kube import Namespace
from workloads import labelled_pod, xxl

SECRET = f"{release.NAME}-tls"
RENEW_AT = "xxljob.dev/renew-at"


def check() -> None:
    namespace = Namespace("certificate").create(restricted=True)
    namespace.apply(xxl("XxlExecutor", "app", sidecar={"handlers": {"nothing": {"exec": {"command": ["true"]}}}}))
    old, began, injections = stored(), time.monotonic(), 0
    release.SYSTEM.kubectl("annotate", "secret", SECRET, f"{RENEW_AT}-")
    while stored() == old or served() != {stored()}:
        expect(time.monotonic() - began < 60, "the replicas do not serve a new certificate after 60 s")
        inject(namespace, "--dry-run=server")
        namespace.items("xxlruns")
        injections += 1
        time.sleep(0.25)
    note(f"both replicas serve a new certificate after {time.monotonic() - began:.0f} s; {injections} injections meanwhile")
    expect(RENEW_AT in release.SYSTEM.get("secret", SECRET)["metadata"]["annotations"], "the next renewal has no date")
    inject(namespace)
    namespace.kubectl("wait", "--for=condition=Ready", "pod/labelled", "--timeout=60s")
    namespace.discard()


def inject(namespace: Namespace, *options: str) -> None:
    pod = json.loads(namespace.kubectl("create", "-f-", "-ojson", *options, stdin=json.dumps(labelled_pod("app"))))
    expect("xxl-sidecar" in [container["name"] for container in pod["spec"].get("initContainers", [])], "a pod got no sidecar")


def stored() -> bytes:
    return ssl.PEM_cert_to_DER_cert(base64.b64decode(release.SYSTEM.get("secret", SECRET)["data"]["tls.crt"]).decode())


def served() -> set[bytes | None]:
    """Verified on new connections, since the API server's old ones would hide a certificate that it does not trust."""
    bundle = release.SYSTEM.get("mutatingwebhookconfiguration", release.NAME)["webhooks"][0]["clientConfig"]["caBundle"]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=base64.b64decode(bundle).decode())
    certificates = set()
    for pod in release.pods().values():
        connection = socket.create_connection((pod["status"]["podIP"], 8443), timeout=5)
        with context.wrap_socket(connection, server_hostname=f"{release.NAME}.{release.SYSTEM.name}.svc") as tls:
            certificates.add(tls.getpeercert(binary_form=True))
    return certificates
