"""Choosing a runtime, with scripts that stand for Docker and for a Compose that crashes."""

import pytest

from pqike.errors import PrerequisiteError
from pqike.harness import machine
from pqike.harness.lane import choose, docker

ENGINE_ONLY = '[ "$1" = version ] && echo 27.5.1'
ENGINE_AND_PLUGIN = "echo 27.5.1"
CRASH = 'echo Traceback >&2; echo "{}" >&2; exit 1'
NO_DISTUTILS = "ModuleNotFoundError: No module named 'distutils'"
NO_SCHEME = "DockerException: Not supported URL scheme http+docker"
CRASHES = {
    NO_DISTUTILS: CRASH.format(NO_DISTUTILS),
    NO_SCHEME: f'[ "$1" = version ] && echo 1.29.2 && exit; {CRASH.format(NO_SCHEME)}',
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def forget():
        docker.engine_version.cache_clear()
        docker.compose_command.cache_clear()

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(choose, "_prepare_namespaces", lambda scenario: "namespaces")
    forget()
    yield write
    forget()


@pytest.mark.parametrize("last_words", CRASHES)
def test_auto_goes_on_to_namespaces_and_says_why(install, capsys, last_words):
    install("docker", ENGINE_ONLY)
    install("docker-compose", CRASHES[last_words])
    assert choose.prepare_runtime("auto") == "namespaces"
    assert f"docker-compose fails ({last_words})" in capsys.readouterr().err
    with pytest.raises(PrerequisiteError, match=r"docker-compose fails .*--runtime netns"):
        choose.prepare_runtime("docker")
    finding = machine._compose()
    assert not finding.ok and last_words in finding.detail


def test_a_working_plugin_is_taken_beside_a_broken_program(install):
    install("docker", ENGINE_AND_PLUGIN)
    install("docker-compose", CRASHES[NO_DISTUTILS])
    assert docker.compose_command() == ["docker", "compose"]
