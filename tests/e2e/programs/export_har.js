// Loads a page twice in Chromium, and saves what Playwright and Chromium's own tools make of that.
// Usage: export_har.js CHROMIUM URL
const { chromium } = require('playwright-core');
const fs = require('fs');

const [executablePath, url] = process.argv.slice(2);

async function openTools(context, page) {
  const port = fs.readFileSync('profile/DevToolsActivePort', 'utf8').split('\n')[0];
  const { targetInfo } = await (await context.newCDPSession(page)).send('Target.getTargetInfo');
  const tools = await context.newPage();
  await tools.goto(`http://127.0.0.1:${port}/devtools/inspector.html?panel=network&ws=127.0.0.1:${port}/devtools/page/${targetInfo.targetId}`);
  await tools.getByText('recording network activity').first().waitFor();
  await tools.evaluate(async () => {
    (await import('./core/common/common.js')).Settings.Settings.instance().moduleSetting('network-log.preserve-log').set(true);
  });
  return tools;
}

// This is what the button "Export HAR" runs.
async function exportHar() {
  const [har, logs, common] = await Promise.all(
    ['models/har/har.js', 'models/logs/logs.js', 'core/common/common.js'].map((path) => import(`./${path}`)));
  let text = '';
  await har.Writer.Writer.write({ write: async (part) => { text += part; } }, logs.NetworkLog.NetworkLog.instance().requests(),
    { sanitize: true }, new common.Progress.Progress());
  return text;
}

(async () => {
  const context = await chromium.launchPersistentContext('profile', {
    executablePath,
    recordHar: { path: 'playwright.har', urlFilter: `${url}/**` },
    args: ['--remote-debugging-port=0', '--remote-allow-origins=*', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  const page = await context.newPage();
  const tools = await openTools(context, page);
  await page.bringToFront();
  for (let visit = 0; visit < 2; visit++) {
    await page.goto(url);
    await page.getByText('done').waitFor();
  }
  await tools.waitForFunction(async () => {
    const requests = (await import('./models/logs/logs.js')).NetworkLog.NetworkLog.instance().requests();
    return requests.every((request) => request.finished);
  });
  fs.writeFileSync('chromium.har', await tools.evaluate(exportHar));
  await context.close();
})();
