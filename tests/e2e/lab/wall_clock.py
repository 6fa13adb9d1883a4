"""A wall clock that a test can move, for a proxy that is started with `env`."""
from pathlib import Path


class WallClock:
    def __init__(self, lab):
        shim, self.link = lab.scratch("wall_clock.so"), lab.scratch("clock")
        lab.run("cc", "-shared", "-fPIC", "-o", shim, Path(__file__).parents[1] / "programs/wall_clock.c", check=True)
        self.env = {"LD_PRELOAD": str(shim), "WALL_CLOCK": str(self.link), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def move(self, seconds):
        self.link.symlink_to(str(seconds))
