"""Stand-ins for parts of the C library, for a proxy that is started with their environment."""
from pathlib import Path


def preload(lab, name):
    shim = lab.scratch(f"{name}.so")
    lab.run("cc", "-shared", "-fPIC", "-o", shim, Path(__file__).parents[1] / f"programs/{name}.c", check=True)
    return {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"}


class WallClock:
    def __init__(self, lab):
        self.link = lab.scratch("clock")
        self.env = {**preload(lab, "wall_clock"), "WALL_CLOCK": str(self.link)}

    def move(self, seconds):
        self.link.symlink_to(str(seconds))
