import type { Browser, Locator, Page } from 'playwright-core';
import { INSTALL_TIMEOUT_MS } from '#libs/redis/embedded';
import { startChromium } from './chromium.ts';
import type { Cluster } from './cluster.ts';
import { waitUntil } from './wait-until.ts';

const DOUBLE_CLICK_INTERVAL_MS = 200;

// Live bindings, which `useConsole` sets before each test.
export let page: Page;
export let url: string;

/**
 * One Chromium for the enclosing file, and for each test a new `page` that is logged in with `token`. A test fails on a
 * script error, a violation of the Content-Security-Policy, a native dialog or a request to another host.
 */
export function useConsole(cluster: Pick<Cluster, 'api'>, token: string): void {
  let browser: Browser;
  let pageErrors: string[];

  beforeAll(async () => {
    browser = await startChromium();
  }, INSTALL_TIMEOUT_MS);
  afterAll(() => browser.close());

  beforeEach(async () => {
    url = cluster.api.getNextUrl();
    pageErrors = [];
    page = await browser.newPage({ locale: 'en-GB' });
    page.on('pageerror', ({ message }) => pageErrors.push(message));
    page.on('dialog', (dialog) => pageErrors.push(dialog.message()));
    page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && pageErrors.push(line.text()));
    page.on('request', (request) => !request.url().startsWith(url) && pageErrors.push(request.url()));
    await page.request.post(`${url}/login`, { form: { token }, maxRedirects: 0 });
  });
  afterEach(async () => {
    await page.close();
    if (pageErrors.length > 0) throw new Error(pageErrors.join('\n'));
  });
}

export const getSessionUrl = ({ key }: { key: string }) =>
  `${url}/#sessions?${new URLSearchParams({ key }).toString()}`;
export const getButton = (name: string) => page.getByRole('button', { name, exact: true });
export const getRegion = (name: string) => page.getByRole('region', { name, exact: true });

export async function submitText(label: string, text: string) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press('Enter');
}

/** Waits for exactly these texts, with `…` in place of durations. */
export async function expectTexts(locator: Locator, expected: string[]) {
  const readTexts = async () =>
    (await locator.allTextContents()).map((text) => text.trim().replaceAll(/[\d.]+ m?s\b/g, '…'));
  // A read rejects if the page navigates meanwhile.
  await waitUntil(async () => String(await readTexts().catch(String)) === String(expected)).catch(() => {});
  expect(await readTexts()).toEqual(expected);
}

/**
 * Clicks `button`, and 200 ms later whatever is at the same position. The page's own timer dispatches the second click,
 * so a slow test process cannot lengthen the interval.
 */
export async function clickTwice(button: Locator) {
  await button.click({ trial: true });
  await button.evaluate(async (element: HTMLElement, intervalMs) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    element.focus();
    element.click();
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
    document
      .elementFromPoint(x + width / 2, y + height / 2)
      ?.closest('button')
      ?.click();
  }, DOUBLE_CLICK_INTERVAL_MS);
}

/** A headless page is always visible, so this overrides `document.hidden`. It resolves once the page has reacted. */
export const setPageHidden = (isHidden: boolean) =>
  page.evaluate(async (value) => {
    Object.defineProperty(document, 'hidden', { value, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'));
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  }, isHidden);
