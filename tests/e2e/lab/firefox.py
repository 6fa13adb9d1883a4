"""Headless Firefox, over its own Marionette protocol, since Debian has no geckodriver."""
import json
import socket
import subprocess

from .wire import Wire, eventually


class Firefox:
    def __init__(self, lab):
        profile, nowhere = lab.scratch("firefox"), lab.origin(down=True).port
        profile.mkdir()
        # Its own requests go to a closed port; those for 127.0.0.1 never use a proxy.
        settings = {"marionette.port": 0, "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 1,
                    "network.proxy.failover_direct": False, "network.proxy.allow_bypass": False,
                    "network.connectivity-service.enabled": False, "network.captive-portal-service.enabled": False,
                    "dom.ipc.processPrelaunch.enabled": False}
        for scheme in "http", "ssl":
            settings |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": nowhere}
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()))
        process = subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
                                   env=lab.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        lab.callback(process.wait)
        lab.callback(process.kill)
        file = profile / "MarionetteActivePort"
        port = eventually(lambda: file.exists() and file.read_text(), 90)
        self.wire = Wire(socket.create_connection(("127.0.0.1", int(port))))
        self.wire.sock.settimeout(90)
        lab.callback(self.wire.close)
        self.receive()
        self.call("NewSession")

    def receive(self):
        return json.loads(self.wire.read(int(b"".join(iter(lambda: self.wire.read(1) or b":", b":")))))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters])
        self.wire.send(f"{len(message)}:{message}")
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def find(self, selector, text=""):
        """Waits for a visible element that has the text, and returns its id."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .find((each) => each.checkVisibility() && each.innerText.includes(arguments[1]))"""
        [found] = eventually(lambda: self.call("ExecuteScript", script=script, args=[selector, text])).values()
        return found
