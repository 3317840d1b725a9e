// The browser and the cluster, as the tests use them.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const { CONSOLE_URL, CONSOLE_FILES, KUBECTL = 'kubectl', SCREENSHOTS, PATH } = process.env;
assert.ok(CONSOLE_URL, 'set CONSOLE_URL to the address that `kubectl xxl ui` prints');

export const consoleUrl = CONSOLE_URL;
export const { origin } = new URL(CONSOLE_URL);

export const kubectl = (args, input) => execFileSync(KUBECTL, ['--namespace=default', ...args], { input, encoding: 'utf8' });

export const getJob = (name) => JSON.parse(kubectl(['get', 'xxljob', name, '--output=json']));

/** Takes specs by name. Each job's params are a shell command. */
export function createJobs(specs) {
  const items = Object.entries(specs).map(([name, spec]) => ({
    apiVersion: 'xxljob.dev/v1alpha1',
    kind: 'XxlJob',
    metadata: { name },
    spec: { executor: 'orders', handler: 'record', ...spec },
  }));
  kubectl(['create', '--filename=-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
}

export function launch() {
  const candidates = PATH.split(delimiter).flatMap((folder) =>
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)),
  );
  const executablePath = candidates.find(existsSync);
  assert.ok(executablePath, 'chromium is not on PATH');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Runs `walk` in a fresh profile. It also fails on a script error, a breach of the CSP, or a request to another origin. */
export async function visit(browser, options, walk) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    locale: 'en-US',
    timezoneId: 'Asia/Shanghai',
    permissions: ['clipboard-read', 'clipboard-write'],
    ...options,
  });
  context.setDefaultTimeout(20_000);
  const problems = [];
  context.on('weberror', (error) => problems.push(error.error().stack));
  context.on('request', (request) => new URL(request.url()).origin === origin || problems.push(`a request for ${request.url()}`));
  context.on('console', (message) => message.text().includes('Content Security Policy') && problems.push(message.text()));
  if (CONSOLE_FILES) await serveFromDisk(context);
  const page = await context.newPage();
  try {
    await walk(page);
  } catch (error) {
    error.message += `\n${page.url()} shows:\n${await page.locator('body').innerText()}\n${problems.join('\n')}`;
    throw error;
  } finally {
    await context.close();
  }
  assert.deepEqual(problems, []);
}

function serveFromDisk(context) {
  return context.route(/^http:\/\/[^/]+\/((vendor\/)?[\w-]+\.\w+)?(#.*)?$/, (route) => {
    const path = join(CONSOLE_FILES, new URL(route.request().url()).pathname.slice(1) || 'index.html');
    return route.fulfill({ path, headers: { 'content-security-policy': "default-src 'self'" } });
  });
}

/** Opens the page at `address`, such as `jobs?state=failing`, with the key. */
export async function open(page, address = '') {
  if (!page.url().startsWith(origin)) {
    const key = new URLSearchParams(new URL(CONSOLE_URL).hash.slice(1)).get('key');
    await page.addInitScript((value) => sessionStorage.setItem('xxl-key', value), key);
  }
  await page.goto(`${origin}/#/${address}`);
}

export const card = (page, name) => page.getByRole('region', { name, exact: true });

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });

export const link = (scope, name) => scope.getByRole('link', { name, exact: true });

export const field = (scope, name) => scope.getByLabel(name, { exact: true });

/** Waits until `scope` shows each of the texts. */
export async function shows(scope, ...texts) {
  for (const text of texts) await scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function screenshot(page, name) {
  if (!SCREENSHOTS) return;
  await page.waitForFunction(() => !/Loading…|加载中…/.test(document.body.innerText));
  await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
}
