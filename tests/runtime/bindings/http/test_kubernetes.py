"""Against a real kube-apiserver: a server imported from its own description, with no edit."""

import json

import pytest
from actionspec import Caller

from support.kubernetes import running_kubernetes
from support.project import Project
from support.sweeps import compare_reads, required_arguments
from support.upstream import calling

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PODS = [f"web-{number:02}" for number in range(60)]
DEPLOYMENTS = "/apis/apps/v1/namespaces/shop/deployments"
LABELS = {"app": "web", "tier": "front"}
POD = {
    "containers": [
        {
            "name": "web",
            "image": "registry.example/web:1",
            "ports": [{"containerPort": 8080}],
            "env": [{"name": f"OPTION_{number}", "value": "on"} for number in range(8)],
            "resources": {"limits": {"cpu": "500m", "memory": "128Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        }
    ]
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def direct(cluster):
    """A plain client, to set the cluster up and to see what really happened there."""
    with cluster.client() as client:
        client.post("/api/v1/namespaces", json={"metadata": {"name": "shop"}}).raise_for_status()
        for name in PODS:
            pod = {"metadata": {"name": name, "labels": LABELS}, "spec": POD}
            client.post("/api/v1/namespaces/shop/pods", json=pod).raise_for_status()
        yield client


@pytest.fixture(scope="module")
def imported(cluster, direct, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("imported"))
    project.write("kubernetes.json", direct.get("/openapi/v2").content)
    done = project.codegen("import", "kubernetes.json", "--out", "specs/demo.yaml")
    assert done.returncode == 0, done.stderr
    files = cluster.certificates
    settings = {"ca_file": files.ca, "cert_file": files.cert, "key_file": files.key}
    return project.build().server(settings=settings | {"base_url": cluster.url})


@pytest.fixture
async def calls(imported):
    async with calling(imported, Caller("ada")) as calls:
        yield calls


@pytest.fixture
def deployment(direct):
    template = {"metadata": {"labels": LABELS}, "spec": POD}
    spec = {"replicas": 2, "selector": {"matchLabels": LABELS}, "template": template}
    made = direct.post(DEPLOYMENTS, json={"metadata": {"generateName": "web-"}, "spec": spec})
    return {"namespace": "shop", "name": made.raise_for_status().json()["metadata"]["name"]}


async def test_a_dry_run_deletes_nothing(calls, direct, deployment):
    path = f"{DEPLOYMENTS}/{deployment['name']}"
    preconditions = {"uid": direct.get(path).json()["metadata"]["uid"]}
    for more in ({}, {"gracePeriodSeconds": 0}, {"preconditions": preconditions}):
        await calls.ok("deleteAppsV1NamespacedDeployment", **deployment, dryRun="All", **more)
        assert direct.get(path).status_code == 200
    await calls.ok("deleteAppsV1NamespacedDeployment", **deployment)
    assert direct.get(path).status_code == 404


async def test_a_merge_patch_works(calls, direct, deployment):
    patch = {"spec": {"replicas": 5}}
    patched = await calls.ok("patchAppsV1NamespacedDeployment", **deployment, body=patch)
    stored = direct.get(f"{DEPLOYMENTS}/{deployment['name']}").json()
    assert patched["spec"]["replicas"] == stored["spec"]["replicas"] == 5


async def test_60_pods_are_listed_in_under_10_kb_with_fields(calls):
    error = await calls.error("ResultTooLarge", "listCoreV1NamespacedPod", namespace="shop")
    assert "`items.metadata.managedFields`" in error["message"] and "`_fields`" in error["message"]
    fields = ["items.metadata.name", "items.status.phase"]
    listed = await calls.ok("listCoreV1NamespacedPod", namespace="shop", _fields=fields)
    assert listed == {"items": [{"metadata": {"name": name}, "status": {"phase": "Pending"}} for name in PODS]}  # fmt: skip
    assert len(json.dumps(listed)) < 10_000


async def test_a_list_is_paged_to_its_end(calls):
    pages, position = [], {}
    while not pages or position:
        page = await calls.ok("listCoreV1NamespacedPod", namespace="shop", limit=25, **position)
        pages.append([pod["metadata"]["name"] for pod in page["items"]])
        position = {key: token for key, token in page["metadata"].items() if key == "continue"}
    assert pages == [PODS[:25], PODS[25:50], PODS[50:]]


async def test_deleting_a_namespace_is_a_success(calls, direct):
    await calls.ok("createCoreV1Namespace", metadata={"name": "scratch"})
    deleted = await calls.ok("deleteCoreV1Namespace", name="scratch")
    assert deleted["kind"] == "Namespace" and "`status` was an object" in deleted["_notes"][0]
    assert direct.get("/api/v1/namespaces/scratch").json()["status"]["phase"] == "Terminating"


async def test_no_read_loses_a_value_without_a_note(calls, direct, deployment):
    def arguments_of(name, action):
        path = action.http.path_template
        # These stream without end, or go on to a node or a pod.
        if name.startswith(("watch", "connect")) or path.endswith("/log"):
            return None
        known = {"namespace": "shop"}
        if "{name}" in path:
            collection = path.partition("/{name}")[0].replace("/namespaces/{namespace}", "")
            if not (items := direct.get(collection, params={"limit": 1}).json().get("items")):
                return None
            known |= items[0]["metadata"]
        limit = {"limit": 10} if "limit" in action.input["properties"] else {}
        return required_arguments(action, known) | limit

    compared, losses = await compare_reads(calls, direct, arguments_of)
    assert losses == {}
    assert len(compared) > 140
