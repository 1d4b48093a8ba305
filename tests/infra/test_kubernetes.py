import base64
from pathlib import Path
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
import yaml

from tests.infra.files import INFRA, OUR_IMAGE, command_of

pytestmark = pytest.mark.slow

OLDEST_KUBERNETES = "1.30"


@pytest.fixture(scope="module")
def manifests(infra):
    return infra.manifests()


def named(manifests, *kinds):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] in kinds}


@pytest.fixture(scope="module")
def pods(manifests):
    return {name: each["spec"]["template"] for name, each in named(manifests, "Deployment", "StatefulSet").items()}


@pytest.fixture(scope="module")
def containers(pods):
    return {name: container for name, pod in pods.items() for container in pod["spec"]["containers"]}


@pytest.fixture(scope="module")
def stores(manifests):
    """What each ConfigMap and Secret holds."""
    [(name, secret)] = named(manifests, "Secret").items()
    plain = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
    return {name: plain} | {name: each["data"] for name, each in named(manifests, "ConfigMap").items()}


def test_every_object_fits_the_strict_schema(manifests):
    for each in manifests:
        assert kubernetes_validate.validate(each, OLDEST_KUBERNETES, strict=True) == OLDEST_KUBERNETES


def test_the_containers_run_composes_images_commands_and_users(compose, pods, containers):
    assert containers.keys() == compose["services"].keys()
    for name, service in compose["services"].items():
        container, security = containers[name], pods[name]["spec"]["securityContext"]
        assert container["image"] == service["image"].replace(OUR_IMAGE, f"localhost/{OUR_IMAGE}")
        assert [*container.get("command", []), *container["args"]] == command_of(service)
        user = f"{security['runAsUser']}:{security['runAsGroup']}" if "runAsUser" in security else None
        assert user == service.get("user")


def test_the_containers_have_composes_environment(compose, containers, stores):
    def value_of(setting):
        if "value" in setting:
            return setting["value"]
        source = setting["valueFrom"]["secretKeyRef"]
        return stores[source["name"]].get(source["key"], "" if source.get("optional") else None)

    for name, container in containers.items():
        shared = [stores[source["configMapRef"]["name"]] for source in container.get("envFrom", [])]
        own = {setting["name"]: value_of(setting) for setting in container.get("env", [])}
        environment = {key: value for settings in [*shared, own] for key, value in settings.items()}
        assert environment == compose["services"][name].get("environment", {})


def test_the_containers_have_composes_files_and_lasting_folders(infra, compose, manifests, containers, stores):
    for name, service in compose["services"].items():
        mounts, secrets = service.get("volumes", []), service.get("secrets", [])
        expected = {each["target"]: each["type"] == "bind" and Path(each["source"]).read_text() for each in mounts}
        expected |= {
            each["target"]: infra.secrets[compose["secrets"][each["source"]]["environment"]] for each in secrets
        }

        workload = named(manifests, "Deployment", "StatefulSet")[name]["spec"]
        volumes = {claim["metadata"]["name"]: {None: False} for claim in workload.get("volumeClaimTemplates", [])}
        for each in workload["template"]["spec"].get("volumes", []):
            volumes[each["name"]] = stores[
                each["secret"]["secretName"] if "secret" in each else each["configMap"]["name"]
            ]
        mounted = containers[name].get("volumeMounts", [])
        assert {each["mountPath"]: volumes[each["name"]][each.get("subPath")] for each in mounted} == expected


def test_readiness_is_composes_health_check(compose, containers):
    for name, container in containers.items():
        probe, (_, *check) = container["readinessProbe"], compose["services"][name]["healthcheck"]["test"]
        if "exec" in probe:
            assert probe["exec"]["command"] == check
        else:
            assert probe["httpGet"] == {"path": urlsplit(check[-1]).path, "port": urlsplit(check[-1]).port}


def test_every_address_in_the_settings_has_a_service_and_may_be_reached(compose, manifests, pods):
    settings = [value for each in compose["services"].values() for value in each.get("environment", {}).values()]
    urls = [urlsplit(value) for value in settings if "://" in value and not value.startswith("s3:")]
    [job] = yaml.safe_load((INFRA / "settings/prometheus.yaml").read_text())["scrape_configs"]
    [replicas] = job["dns_sd_configs"]
    assert compose["services"]["service"]["networks"]["default"]["aliases"] == replicas["names"]

    policies = named(manifests, "NetworkPolicy").values()
    allowed = {port["port"] for policy in policies for rule in policy["spec"]["ingress"] for port in rule["ports"]}
    addresses = {(url.hostname, url.port) for url in urls} | {(*replicas["names"], replicas["port"])}
    assert {port for _, port in addresses} == allowed
    for host, port in addresses:
        service = named(manifests, "Service")[host]["spec"]
        assert service["ports"] == [{"port": port}]
        assert service["selector"] == pods["service" if host == "replicas" else host]["metadata"]["labels"]


def test_only_the_service_can_be_reached_from_outside_the_namespace(manifests):
    assert not any("type" in each["spec"] for each in named(manifests, "Service").values())
    policies = [each["spec"] for each in named(manifests, "NetworkPolicy").values()]
    assert {} in [policy["podSelector"] for policy in policies]
    rules = [(policy["podSelector"], rule) for policy in policies for rule in policy["ingress"]]
    wider = [(selector, rule) for selector, rule in rules if rule.get("from") != [{"podSelector": {}}]]
    assert wider == [({"matchLabels": {"app": "service"}}, {"ports": [{"port": 3000}]})]


def test_every_pod_is_unprivileged_and_asks_for_what_it_needs(pods, containers):
    for name, pod in pods.items():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert not pod["spec"]["automountServiceAccountToken"]
        assert not pod["spec"]["enableServiceLinks"]
        assert containers[name]["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert containers[name]["resources"]["requests"].keys() >= {"cpu", "memory"}
    assert "ephemeral-storage" in containers["service"]["resources"]["requests"]


def test_the_autoscaler_alone_counts_the_replicas(manifests):
    [scaler] = [each["spec"] for each in named(manifests, "HorizontalPodAutoscaler").values()]
    target = named(manifests, scaler["scaleTargetRef"]["kind"])[scaler["scaleTargetRef"]["name"]]
    assert (target["metadata"]["name"], target["spec"].get("replicas")) == ("service", None)
    assert scaler["minReplicas"] > 1
