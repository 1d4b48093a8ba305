"""The manual's first start, with the commands and the environment that Compose would give each container."""

import httpx
import pytest
import tomlkit

from tests.infra.stage import Stage
from tests.projects import eventually

pytestmark = pytest.mark.slow

http = httpx.Client(trust_env=False, timeout=60)


def adopt(project, infra):
    """Puts the project's sections in the shipped config. Only the test starts runs."""
    shipped = infra.folder / "recfunnel.toml"
    config = tomlkit.parse(shipped.read_text()).unwrap()
    inputs = config["events"]["path"].rpartition("/")[0]
    config |= tomlkit.parse(project.config.read_text()).unwrap()
    for section in ("events", "users", "items"):
        config[section]["path"] = f"{inputs}/{config[section]['path']}"
    config["schedules"] |= dict.fromkeys(["train", "refresh", "gate", "guardrails"], "")
    shipped.write_text(tomlkit.dumps(config))


def bucket_client(stage, secret):
    import boto3

    return boto3.client(
        "s3", "us-east-1", endpoint_url=stage.url(8333), aws_access_key_id="recfunnel", aws_secret_access_key=secret
    )


def test_from_empty_volumes_to_a_recommendation_and_a_scrape(infra, compose, untrained_project, monkeypatch):
    import psycopg

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    secrets = infra.secrets
    adopt(untrained_project, infra)
    with Stage.of(compose, secrets) as stage:
        stage.start("objects", "prometheus", "postgres", "prefect", "mlflow", "service", "worker")
        assert stage.exit_status("service")
        assert "Traceback" not in stage.output("service")
        stage.wait_for("worker", "prometheus")

        s3 = bucket_client(stage, secrets["S3_SECRET_KEY"])
        s3.create_bucket(Bucket="recfunnel")
        for file in untrained_project.folder.glob("*.csv"):
            s3.upload_file(file, "recfunnel", f"inputs/{file.name}")
        training = stage.execute(
            "worker", "prefect", "deployment", "run", "train/main", "--watch", "--watch-interval=1"
        )
        assert training.returncode == 0, training.stdout + training.stderr

        stage.start("service")  # As its restart policy would.
        stage.wait_for("service")
        key = {"Authorization": f"Bearer {secrets['RECFUNNEL_API_KEY']}"}
        answer = http.post(f"{stage.url(3000)}/recommend", json={"user_id": "u0001", "n": 5}, headers=key).json()
        assert (answer["model_version"], len(answer["items"]), answer.get("degraded")) == (1, 5, None)

        query = {"query": 'recfunnel_requests_total{route="/recommend", status="200"}'}
        [series] = eventually(
            lambda: http.get(f"{stage.url(9090)}/api/v1/query", params=query).json()["data"]["result"], 60
        )
        assert series["value"][1] == "1"

        for port in (4200, 5000):
            assert "<html" in http.get(stage.url(port), headers={"Host": "localhost:1234"}, follow_redirects=True).text

        assert http.get(f"{stage.url(3000)}/metrics").status_code == 401
        assert http.post(f"{stage.url(4200)}/api/deployments/filter").status_code == 401
        assert http.get(f"{stage.url(8333)}/recfunnel/inputs/events.csv").status_code == 403
        assert http.get(stage.url(5000), headers={"Host": "elsewhere.test"}).status_code == 403
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(f"postgresql://log:{secrets['LOG_PASSWORD']}@127.0.0.1:{stage.ports[5432]}/prefect")
        for name in compose["services"]:
            assert not any(secret in stage.output(name) for secret in secrets.values())
