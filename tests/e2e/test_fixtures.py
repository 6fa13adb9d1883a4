"""The manual's fixtures, each in its real framework with two workers. Each test has its own fault and stub."""
import shutil
import sys

import pytest

from lab.proxy import NODE_MODULES, ROOT

PYTEST = """import pytest, requests
@pytest.mark.parametrize("number", range(4))
def test_order(rig, number):
    rig.fault(match="shop.test/orders", action="status 503", first=1)
    rig.stub("shop.test/orders", {"id": number})
    answers = [requests.post("http://shop.test/orders", "tea", proxies={"http": rig.proxy}) for _ in range(2)]
    assert (answers[0].status_code, answers[1].json()) == (503, {"id": number})
    assert [each["status"] for each in rig.requests(body="tea")] == [503, 200]
"""
PLAYWRIGHT = """const { test } = require('./rig'), { expect } = require('@playwright/test');
test.use({ launchOptions: { executablePath: process.env.CHROMIUM,
                            args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'] } });
for (const id of [0, 1, 2, 3]) test(`order ${id}`, async ({ page, rig }) => {
  await rig.fault({ match: 'shop.test/orders', action: 'status 503', body: 'busy', first: 1 });
  await rig.stub('*', { id });
  expect((await page.goto('http://shop.test/orders')).status()).toBe(503);
  expect(await (await page.goto('http://shop.test/orders')).json()).toEqual({ id });
  expect((await rig.requests({ match: '*/orders' })).map((each) => each.status)).toEqual([503, 200]);
});
"""
JUNIT = """import static org.junit.jupiter.api.Assertions.assertEquals;
import java.net.*;
import java.net.http.*;
import java.util.Map;
import org.junit.jupiter.api.*;
class OrderTest {
    @org.junit.jupiter.api.extension.RegisterExtension final Rig rig = new Rig();
    @RepeatedTest(4) void order(RepetitionInfo info) throws Exception {
        rig.fault(Map.of("match", "shop.test/orders", "action", "status 503", "first", 1));
        rig.stub("shop.test/orders", info.getCurrentRepetition());
        var client = HttpClient.newBuilder().proxy(ProxySelector.of(rig.proxy)).build();
        var request = HttpRequest.newBuilder(URI.create("http://shop.test/orders")).build();
        assertEquals(503, client.send(request, HttpResponse.BodyHandlers.ofString()).statusCode());
        assertEquals("" + info.getCurrentRepetition(),
                     client.send(request, HttpResponse.BodyHandlers.ofString()).body());
        assertEquals(2, rig.requests(Map.of("match", "*/orders")).size());
    }
}
"""
JARS = "junit-jupiter-*.jar junit-platform-*.jar opentest4j*.jar apiguardian-api.jar picocli.jar gson.jar"
RUN_JUNIT = (f"export CLASSPATH=.:$(cd /usr/share/java && realpath {JARS} | sort -u | paste -sd:) && javac *.java &&"
             " java org.junit.platform.console.ConsoleLauncher -c OrderTest"
             " --config junit.jupiter.execution.parallel.enabled=true"
             " --config junit.jupiter.execution.parallel.mode.default=concurrent")


@pytest.mark.parametrize("fixture, name, text, command", [
    pytest.param("conftest.py", "test_order.py", PYTEST, [sys.executable, "-m", "pytest", "-n2"], id="pytest"),
    pytest.param("rig.js", "order.spec.js", PLAYWRIGHT, [
        "node", NODE_MODULES / "@playwright/test/cli.js", "test", "--workers=2", "--fully-parallel"],
        id="playwright", marks=pytest.mark.long),
    pytest.param("Rig.java", "OrderTest.java", JUNIT, ["sh", "-c", RUN_JUNIT], id="junit", marks=pytest.mark.long)])
def test_each_test_has_its_own_shard_and_leaves_nothing(lab, fixture, name, text, command):
    proxy = lab.proxy(rig_enabled="on", rig_record="on")
    shutil.copy(ROOT / "docs/fixtures" / fixture, lab.folder)
    (lab.folder / name).write_text(text)
    result = lab.run(*command, env={"RIG_ADMIN_URL": f"http://127.0.0.1:{proxy.admin_port}",
                                    "NODE_PATH": str(NODE_MODULES), "CHROMIUM": shutil.which("chromium") or ""})
    assert result.returncode == 0, result.stdout + result.stderr
    assert len({record["shard"] for record in proxy.records(8) if "/orders" in record["url"]}) == 4
    assert (proxy.api("faults"), proxy.api("requests?match=*/orders")) == ([], [])
