import type { Locator } from 'playwright-core';
import { Client } from '#libs/client';
import { findAccessibilityViolations } from '../support/accessibility.ts';
import { createSessionKey, waitUntil } from '../support/index.ts';
import { createLongLog } from '../support/long-log.ts';
import { useCluster } from '../support/use-cluster.ts';
import {
  expectTexts,
  getButton,
  getRegion,
  getSessionUrl,
  page,
  setPageHidden,
  submitText,
  url,
  useConsole,
} from '../support/use-console.ts';

const TOKEN = 'the-operator-token';
const MESSAGE_BOX = 'Message or /command';

const cluster = useCluster({ env: { STEERQ_TOKEN: TOKEN } });
useConsole(cluster, TOKEN);

const getAnswer = () => page.locator('.agent > .text');
const getTop = async (locator: Locator) => Math.round((await locator.boundingBox()).y);
const createParagraphs = (from: number, count: number) =>
  Array.from({ length: count }, (_, index) => `Paragraph ${from + index} ${'word '.repeat(20)}\n\n`).join('');

/** Whether no viewport or scroll container clips the element. */
const isFullyVisible = (locator: Locator) =>
  locator.evaluate(
    (element) =>
      new Promise((resolve) =>
        new IntersectionObserver(([entry]) => resolve(entry.intersectionRatio > 0.99)).observe(element),
      ),
  );

async function openAnswer(text: string) {
  const session = cluster.createSession();
  (await session.startRunAtModelCall('A')).sendReply(text);
  await session.waitUntilIdle();
  await page.goto(getSessionUrl(session));
  await getAnswer().waitFor();
}

describe('Markdown', () => {
  it('has headings, lists, code, tables and links', async () => {
    await openAnswer(
      '# Title\n\n3. **a**\n4. `b`\n\n```js\nif (a < b) c();\n```\n\n| x | y |\n|--|--:|\n| 1 | 2 |\n\n[docs](https://example.com/a) in main.py',
    );
    await expectTexts(getAnswer().locator('h1, ol[start="3"] :is(strong, code), pre, td[data-align=right]'), [
      'Title',
      'a',
      'b',
      'if (a < b) c();',
      '2',
    ]);
    await expectTexts(getAnswer().locator('a[href="https://example.com/a"][rel~=noopener]'), ['docs']);
    expect(await getAnswer().locator('a').count()).toBe(1);
    expect(await findAccessibilityViolations(page)).toEqual([]);
  });

  it('interprets no HTML, links only to http, https and mailto, and loads no image', async () => {
    const inertTexts = [
      '<img src=x onerror=alert(1)><script>alert(1)</script>',
      '[a](javascript:alert(1)) [b](data:text/html,x) [c](/logout) [d](//example.com) <vbscript:x> ![e](data:image/png;base64,AA)',
    ];
    await openAnswer([...inertTexts, '![chart](https://example.com/c.png) [mail](mailto:a@example.com)'].join('\n\n'));
    await expectTexts(getAnswer().locator('p'), [...inertTexts, 'Image: chart mail']);
    const describeElements = (elements: Element[]) =>
      elements.map((item) => `${item.tagName} ${item.getAttribute('href')}`);
    expect(await getAnswer().locator(':not(p)').evaluateAll(describeElements)).toEqual([
      'A https://example.com/c.png',
      'A mailto:a@example.com',
    ]);
  });

  it('is shown verbatim if it is nested too deeply', async () => {
    const text = `${'> '.repeat(60)}deep`;
    await openAnswer(text);
    expect(await getAnswer().textContent()).toBe(text);
  });
});

it("streams a long answer whole, and keeps its position and the reader's", async () => {
  const session = cluster.createSession();
  const request = await session.startRunAtModelCall('A');
  await page.goto(getSessionUrl(session));
  await page.locator('.draft').waitFor();
  request.streamText(createParagraphs(1, 30));
  await waitUntil(() => isFullyVisible(page.getByText('Paragraph 30 ')));

  const paragraph = page.getByText('Paragraph 5 ');
  await paragraph.evaluate((element) => element.scrollIntoView());
  const top = await getTop(paragraph);
  await session.send('B', { mode: 'followup', wake: false });
  request.sendReply(createParagraphs(31, 10));
  await page.locator('.agent:not(.draft)').getByText('Paragraph 40 ').waitFor();
  expect(await getTop(paragraph)).toBe(top);
  await expectTexts(page.locator('.entry header > b'), ['Anonymous', 'Agent', 'Anonymous']);

  await submitText(MESSAGE_BOX, '/status');
  await waitUntil(() => isFullyVisible(page.locator('.user', { hasText: '/status' })));
});

it('has the beginning of an answer after a reload, and its partial text after Stop', async () => {
  const session = cluster.createSession();
  const request = await session.startRunAtModelCall('A');
  request.streamText('One');
  await page.goto(getSessionUrl(session));
  await expectTexts(getAnswer(), ['One']);
  // The page closes its event stream while it is hidden.
  await setPageHidden(true);
  request.streamText(' two');
  await setPageHidden(false);
  await expectTexts(getAnswer(), ['One two']);

  await getButton('Stop').click();
  await session.waitUntilIdle();
  await expectTexts(page.locator('.agent :is(.tag, .text)'), ['unfinished', 'One two']);
  await page.reload();
  expect(await getAnswer().textContent()).toBe('One two');
});

it('keeps the same entry in view when earlier ones load', async () => {
  const key = createSessionKey();
  await new Client({ url, token: TOKEN }).session(key).import(createLongLog(200));
  await page.goto(getSessionUrl({ key }));
  for (const [firstText, earlierText] of [
    ['Number 185.', 'Number 152.'],
    ['Number 152.', 'Number 120.'],
  ]) {
    await getButton('Show earlier').scrollIntoViewIfNeeded();
    const entry = page.getByRole('log').getByText(firstText);
    const top = await getTop(entry);
    await getButton('Show earlier').click();
    await page.getByRole('log').getByText(earlierText).waitFor();
    expect(Math.abs((await getTop(entry)) - top)).toBeLessThanOrEqual(2);
  }
});

it.each([
  ['laptop', { width: 1366, height: 650 }],
  ['phone', { width: 375, height: 667 }],
])('makes the chat the main area on a %s, with the controls and the details in view', async (_, viewport) => {
  await page.setViewportSize(viewport);
  await openAnswer(createParagraphs(1, 30));
  expect((await getRegion('Chat').boundingBox()).height).toBeGreaterThan(viewport.height / 2);
  await page.locator('.agent .timestamp').click();
  expect(await isFullyVisible(getButton('Close the details'))).toBe(true);
  await page.keyboard.press('Escape');
  for (const control of [getButton('Stop'), page.getByLabel(MESSAGE_BOX)])
    expect(await isFullyVisible(control)).toBe(true);

  await getButton('Timeline').click();
  await page.reload();
  await page.locator('.timeline-item.run').waitFor();
  expect(await findAccessibilityViolations(page)).toEqual([]);
});

it('is usable from the keyboard', async () => {
  const session = cluster.createSession();
  const getFocusedName = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.tagName);
  await session.startRunAtModelCall('A');
  await session.send('B');
  await page.goto(getSessionUrl(session));
  await page.getByLabel(MESSAGE_BOX).waitFor();
  for (let pressCount = 0; pressCount < 5; pressCount++) await page.keyboard.press('Tab');
  expect(await getFocusedName()).toBe(MESSAGE_BOX);

  await getButton('Edit').press('Enter');
  await page.getByLabel('New text').waitFor();
  await page.keyboard.type('C');
  await page.keyboard.press('Escape');
  await expectTexts(getRegion('Waiting').locator('.text'), ['B']);
  expect(await getFocusedName()).toBe('OL');

  await page.locator('.timestamp').first().press('Enter');
  await getButton('Close the details').press('Escape');
  await expectTexts(getRegion('Details'), []);
  expect(await getFocusedName()).not.toBe('BODY');
  await session.stop();
});
