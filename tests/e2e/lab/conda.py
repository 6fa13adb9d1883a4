"""Newer programs and libraries than Debian has, for the long tests."""
import fcntl
import shutil
import subprocess

import pytest


def from_conda_forge(folder, *packages):
    if not shutil.which("micromamba"):
        pytest.skip("it takes micromamba to install from conda-forge")
    with open(__file__) as turn:  # two installations at once can spoil the package cache
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages], check=True)
    return folder
