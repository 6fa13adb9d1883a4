"""CPython's own network tests, directly and under `retryd run --capture`. It needs a network with only loopback."""
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

BINARY = os.environ.get("RETRYD", str(Path(__file__).resolve().parents[2] / "build/retryd"))
MODULES = """test_httplib test_httpservers test_urllib test_urllib2 test_urllib2_localnet test_xmlrpc test_docxmlrpc
    test_wsgiref test_robotparser test_http_cookiejar test_ftplib test_imaplib test_poplib test_smtplib test_ssl
    test_socketserver""".split()
CAPTURE = [BINARY, "run", "--intercept", "--capture"]
WAYS = {"run --capture": [*CAPTURE, "--"], "with --own-servers": [*CAPTURE, "--own-servers", "--"]}


def passed(module, wrapper, *options):
    """The names of the tests that pass, or None if one has hung or crashed the module."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        subprocess.run([*wrapper, sys.executable, "-Bm", "test", "--timeout=90", "--junit-xml", report, "-u", "network",
                        *options, module], cwd=folder, env={"PATH": os.environ["PATH"], "HOME": folder},
                       capture_output=True)
        if not report.exists():
            return None
        return {case.get("name") for case in ElementTree.parse(report).iter("testcase")
                if all(case.find(kind) is None for kind in ("failure", "error", "skipped"))}


def passed_singly(module, wrapper, names):
    return {name for name in names if passed(module, wrapper, "--timeout=10", "-m", name)}


def main():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    totals = dict.fromkeys(["directly", *WAYS], 0)
    for module in sys.argv[1:] or MODULES:
        directly = passed(module, [])
        totals["directly"] += len(directly)
        for way, wrapper in WAYS.items():
            lost = directly - (passed(module, wrapper) or passed_singly(module, wrapper, directly))
            totals[way] += len(directly) - len(lost)
            for name in sorted(lost):
                print(f"fails {way}: {name}", flush=True)
    print(", ".join(f"{count} pass {way}" for way, count in totals.items()))


main()
