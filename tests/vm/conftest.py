"""These tests change the system that they run on, so they run only under ./dev test-vm."""
import os
import shutil

import pytest

from machine import sh
from support import ROOT, build_host


@pytest.fixture(scope="session", autouse=True)
def system():
    if "TEST_VM" not in os.environ:
        pytest.exit("tests/vm is for ./dev test-vm", returncode=2)
    sh(f"dpkg --install {ROOT}/build/*.deb; useradd --create-home user")
    sh("echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user")
    shutil.copy(build_host("leaks_steadily.c"), "/usr/local/bin/server")
