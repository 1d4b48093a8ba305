import re
import stat

import pytest

from recfunnel.components.config import load_config
from tests.infra.files import INFRA, OUR_IMAGE, Infra, command_of


def test_secrets_are_random_private_and_never_overwritten(infra, tmp_path):
    other = Infra.copied_to(tmp_path / "infra")
    secrets = other.secrets
    assert len({*secrets.values(), *infra.secrets.values()}) == 2 * len(secrets)
    assert stat.S_IMODE((other.folder / ".env").stat().st_mode) == 0o600
    assert other.run(str(other.folder / "make-secrets")).returncode
    assert other.secrets == secrets


def test_the_config_keeps_everything_in_the_bucket():
    config = load_config(INFRA / "recfunnel.toml")
    assert config.events.path.startswith("s3://recfunnel/")
    assert config.storage.url.startswith("s3://recfunnel/")


@pytest.mark.slow
def test_compose_refuses_to_start_while_any_secret_is_empty(infra):
    for name in infra.secrets:
        result = infra.run("docker-compose", "config", **{name: ""})
        assert result.returncode
        assert f"{name} is missing a value: run make-secrets" in result.stderr


@pytest.mark.slow
def test_every_password_is_one_of_the_secrets(infra, compose):
    settings = [setting for each in compose["services"].values() for setting in each.get("environment", {}).items()]
    passwords = {value for name, value in settings if re.search("PASSWORD|SECRET|API_KEY|AUTH", name)}
    assert passwords == set(infra.secrets.values())
    assert not any(re.search(r"://[^/]*:[^/]*@", value) for _, value in settings)


@pytest.mark.slow
def test_only_the_service_is_exposed_and_it_holds_no_secret_but_its_own(infra, compose):
    assert [name for name, each in compose["services"].items() if "ports" in each or "network_mode" in each] == [
        "service"
    ]
    environment = compose["services"]["service"]["environment"]
    held = {name for name, secret in infra.secrets.items() if secret in environment.values()}
    assert held == {"RECFUNNEL_API_KEY", "LOG_PASSWORD", "S3_SECRET_KEY"}


@pytest.mark.slow
def test_the_operators_ports_are_on_loopback(infra):
    services = infra.compose("-f", "compose.yaml", "-f", "compose.operator.yaml")["services"]
    del services["service"]
    assert {port.get("host_ip") for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}


@pytest.mark.slow
def test_no_container_is_root_or_pulls_an_image_of_our_name(compose):
    for service in compose["services"].values():
        assert service["cap_drop"] == ["ALL"]
        if service["image"] == OUR_IMAGE:
            assert (service["pull_policy"], service.get("user")) == ("never", None)
        else:
            assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", service["user"])
            assert re.search(r":v?\d", service["image"])


@pytest.mark.slow
def test_mlflow_answers_to_the_name_that_its_clients_use(compose):
    worker, mlflow = (compose["services"][name]["environment"] for name in ("worker", "mlflow"))
    assert worker["MLFLOW_TRACKING_URI"].removeprefix("http://") in mlflow["MLFLOW_SERVER_ALLOWED_HOSTS"].split(",")


@pytest.mark.slow
def test_the_object_store_reports_to_nobody(compose):
    assert "-master.telemetry=false" in command_of(compose["services"]["objects"])
