"""pip's first call to the build says what this machine lacks."""

import importlib
import platform
import sys

import pytest
from deployment import ROOT, run


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "deploy")
    return importlib.import_module("pip_backend")


def refusal(backend):
    with pytest.raises(SystemExit) as stop:
        backend.get_requires_for_build_wheel()
    return stop.value.code


@pytest.mark.parametrize(
    ("question", "answer", "named"),
    [
        ("system", "Darwin", "x86-64 Linux, and this is Darwin"),
        ("machine", "aarch64", "x86-64 Linux, and this is Linux on aarch64"),
        ("libc_ver", ("glibc", "2.28"), "glibc 2.34 or later, and this system has glibc 2.28"),
        ("libc_ver", ("", ""), "another C library"),
    ],
)
def test_another_platform_is_sent_to_the_client(backend, monkeypatch, question, answer, named):
    monkeypatch.setattr(platform, question, lambda: answer)
    message = refusal(backend)
    assert named in message
    assert message.endswith('client/python"')


def test_all_missing_programs_are_named(backend, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal(backend)
    assert "flock" in message
    assert "micromamba, mamba or conda" in message
    assert message.endswith(f'pip install "{ROOT}/client/python"')


def test_an_old_python_is_named(backend, monkeypatch):
    monkeypatch.setattr(backend, "OLDEST_PYTHON", (3, sys.version_info.minor + 1))
    assert refusal(backend).endswith(f"or later, not {platform.python_version()}.")


def test_the_clients_command_has_the_url_without_its_token(backend, monkeypatch, tmp_path):
    run("git", "init", tmp_path)
    run("git", "-C", tmp_path, "remote", "add", "origin", "https://ada:secret@example.org/t.git")
    monkeypatch.setattr(backend, "ROOT", tmp_path)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert refusal(backend).endswith('"git+https://example.org/t.git#subdirectory=client/python"')
