import os
import tomllib

from recfunnel import telemetry
from tests.infra.files import CHECKOUT, INFRA, image_environment, instructions

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def test_it_installs_the_checkout_at_the_tested_versions_with_cpu_torch():
    commands = [command.split() for words in instructions("RUN") for command in " ".join(words).split("&&")]
    installs = [words for words in commands if "pip" in words]
    assert [words[-3:] for words in installs] == [
        ["--constraint", "constraints.txt", each] for each in ("uv", ".[all]")
    ]
    assert "--torch-backend cpu" in " ".join(installs[-1])
    assert not any(word.startswith("recfunnel") for words in installs for word in words)


def test_the_build_is_sent_what_the_package_needs_and_nothing_else():
    linked = {path.resolve().name for path in (CHECKOUT / "src/recfunnel").iterdir() if path.is_symlink()}
    needed = {"pyproject.toml", "constraints.txt", PROJECT["readme"], "LICENSE", "src", *linked}
    assert {name for words in instructions("COPY") if "--from=build" not in words for name in words[:-1]} == needed
    everything, *exceptions = (INFRA / "Containerfile.dockerignore").read_text().split()
    assert (everything, {line[1:] for line in exceptions if line.startswith("!")}) == ("*", needed)


def test_the_extra_that_it_installs_holds_all_the_others():
    extras = dict(PROJECT["optional-dependencies"], dev=[])
    assert set(extras.pop("all")) == set().union(*extras.values())


def test_its_user_is_a_number_so_that_kubernetes_can_tell_it_from_root():
    [[user]] = instructions("USER")
    assert all(int(number) > 0 for number in user.split(":"))


def test_it_has_the_opt_outs_that_the_package_has(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    telemetry.switch_off()
    assert os.environ
    assert os.environ.items() <= image_environment().items()
