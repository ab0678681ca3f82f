"""What `scripts/package` makes, and which binaries it refuses."""

import configparser
import json
import os
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
COMPLETIONS = ["share/bash-completion/completions/postino", "share/fish/vendor_completions.d/postino.fish"]


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def launcher(folder, *flags):
    """A small program that runs the tests' binary, which is itself not fit to ship."""
    source = f"""
        #include <unistd.h>
        int main(int count, char **arguments) {{
            return execv({json.dumps(os.environ["POSTINO_BIN"])}, arguments);
        }}
    """
    output("cc", "-o", folder / "postino", "-x", "c", "-", *flags, input=source)
    return folder / "postino"


def package(binary, out):
    command = [PROJECT / "scripts/package", "--binary", binary, "--out", out]
    return subprocess.run(command, check=False, capture_output=True, text=True)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    made = package(launcher(folder), folder / "out")
    assert made.returncode == 0, made.stderr
    archive, debian = made.stdout.splitlines()
    return {"archive": archive, "debian": debian}


def assert_installed(prefix, zsh):
    version = tomllib.loads((PROJECT / "Cargo.toml").read_text())["package"]["version"]
    assert output(prefix / "bin/postino", "--version") == f"postino {version}\n"
    for completion in [*COMPLETIONS, f"share/zsh/{zsh}/_postino"]:
        assert "selector" in (prefix / completion).read_text()
    [page] = prefix.glob("share/man/man1/postino-serve.1*")
    assert "SIGHUP" in output("gzip", "--decompress", "--force", "--stdout", page)
    assert (prefix / "share/doc/postino/docs/configuration.md").is_file()


def test_the_archive_unpacks_into_a_prefix(packages, tmp_path):
    output("tar", "-xf", packages["archive"], "-C", tmp_path, "--strip-components=1")
    assert_installed(tmp_path, zsh="site-functions")


def test_the_debian_package_has_the_program_and_owns_no_messages(packages, tmp_path):
    output("dpkg-deb", "--raw-extract", packages["debian"], tmp_path)
    assert_installed(tmp_path / "usr", zsh="vendor-completions")
    assert "libc6" in output("dpkg-deb", "--field", packages["debian"], "Depends")
    assert (tmp_path / "DEBIAN/conffiles").read_text() == "/etc/postino/postino.toml\n"
    assert not (tmp_path / "var").exists()


def test_the_service_serves_loopback_from_the_folder_that_it_may_write(packages, tmp_path):
    output("dpkg-deb", "--extract", packages["debian"], tmp_path)
    unit = configparser.ConfigParser()
    unit.read(tmp_path.glob("**/systemd/system/postino.service"))
    command = unit["Service"]["ExecStart"].replace("/usr/", "usr/").replace("/etc/", "etc/")
    settings = tomllib.loads(output(*shlex.split(command.replace(" serve ", " config ")), cwd=tmp_path))
    assert settings["data"] == "/var/lib/" + unit["Service"]["StateDirectory"]
    assert settings["listen"] == ["127.0.0.1:61616"]


def test_the_container_serves_other_machines_only_once_it_has_a_user(tmp_path):
    (tmp_path / "postino.toml").write_text((PROJECT / "packaging/docker.toml").read_text())
    postino = os.environ["POSTINO_BIN"]
    refused = subprocess.run([postino, "config"], check=False, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "postino user add" in refused.stderr
    output(postino, "user", "add", "anna", "--role", "admin", input="secret", cwd=tmp_path)
    assert tomllib.loads(output(postino, "config", cwd=tmp_path))["listen"] == ["0.0.0.0:61616"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-Wl,-rpath,/somewhere", "a folder of this machine"),
        ("-Wl,--disable-new-dtags,-rpath,/somewhere", "a folder of this machine"),
        ("-Wl,--no-as-needed -L{folder} -lrocksdb", "a shared RocksDB"),
        ("-Wl,--defsym,POSTINO_FAULT=0", "the faults feature"),
    ],
)
def test_a_binary_that_is_not_fit_to_ship_is_refused(tmp_path, flags, cause):
    output("cc", "-shared", "-o", tmp_path / "librocksdb.so", "-x", "c", "/dev/null")
    made = package(launcher(tmp_path, *flags.format(folder=tmp_path).split()), tmp_path / "out")
    assert made.returncode == 1
    assert cause in made.stderr
    assert not (tmp_path / "out").exists()
