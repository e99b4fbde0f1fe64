import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { Client } from '#libs/client';
import { findAccessibilityViolations } from '../support/accessibility.ts';
import { replyWithEcho, createSessionKey, waitUntil } from '../support/index.ts';
import { createLongLog } from '../support/long-log.ts';
import { useCluster } from '../support/use-cluster.ts';
import {
  expectTexts,
  getButton,
  getRegion,
  getSessionUrl,
  page,
  submitText,
  url,
  useConsole,
} from '../support/use-console.ts';

const TOKEN = 'the-operator-token';
const MARKUP = `<img src=x onerror="document.title='ran'"><script>alert(1)</script><b>bold</b> &amp;`;
const ALICE = { sender: { id: 'alice', name: 'Alice' } };
const BOB = { sender: { id: 'bob', name: 'Bob' } };
const STAFF = { sender: { role: 'staff' } };

const cluster = useCluster({
  env: { STEERQ_TOKEN: TOKEN },
  // The limits on senders with no role must not apply to the operator.
  config: {
    tools: { approval: ['step'], module: fileURLToPath(new URL('../fixtures/background-tools.mjs', import.meta.url)) },
    access: { roles: { default: { commands: ['stop', 'status'] }, staff: {} } },
  },
});
useConsole(cluster, TOKEN);

const getChatTexts = () => page.locator('.entry > .text');

it('has a timeline that shows where a message arrived and where it was taken in', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A', ALICE);
  await session.send('B', BOB);
  tool.returnResult('42');
  replyWithEcho(await session.model.takeNext());
  await page.goto(getSessionUrl(session));
  await expectTexts(page.locator('.timeline-item title'), [
    'Alice: A\nStarted run 1 after …',
    'Run 1',
    'Model',
    'work',
    'Bob: B\nSteered into run 1 after …',
    'Boundary: 1 message steered in',
    'Model',
    'Boundary',
  ]);

  const getHorizontalBounds = (selector: string) =>
    page
      .locator(selector)
      .last()
      .evaluate((shape: SVGGraphicsElement) => [shape.getBBox().x, shape.getBBox().x + shape.getBBox().width]);
  const [[arrived, taken], [toolStart, toolEnd]] = [
    await getHorizontalBounds('.message path'),
    await getHorizontalBounds('.tool rect'),
  ];
  const order = [toolStart, arrived, toolEnd, taken];
  expect(order).toEqual([...new Set(order)].toSorted((a, b) => a - b));

  await page.locator('.scroller').focus();
  for (const key of ['Home', 'ArrowRight', 'ArrowRight', 'ArrowRight']) await page.keyboard.press(key);
  await expectTexts(getRegion('Details').locator('dd:nth-of-type(n + 3)'), ['{}', 'ok', '42']);
  await page.keyboard.press('Escape');
  await expectTexts(getRegion('Details'), []);
});

it('shows events, schedules and tasks with markup as text, and removes them', async () => {
  const session = cluster.createSession();
  const clientSession = new Client({ url, token: TOKEN }).session(session.key);
  (await session.startRunAtModelCall('A', ALICE)).callTools('build');
  (await session.model.takeNext()).sendReply('NO_REPLY');
  (await session.tools.takeNext()).returnResult(`progress:${MARKUP}`);
  const { taskId } = await session.waitForEvent('task.progressed');
  await session.waitUntilIdle();
  await session.send(MARKUP, { kind: 'event', wake: false, ...ALICE });
  await session.send(MARKUP, { scheduledAt: Date.now() + 3_600_000, ...BOB });
  await clientSession.putSchedule(MARKUP, { cron: '0 0 1 1 *', text: MARKUP });
  await page.goto(getSessionUrl(session));

  await expectTexts(getRegion('Background').locator('.text'), [`progress:${MARKUP}`, MARKUP, MARKUP]);
  await expectTexts(page.locator('.lane-names text'), ['messages', 'runs', 'model', 'tools', 'tasks']);
  expect(await getRegion('Chat').getByRole('link', { name: 'Child session' }).getAttribute('href')).toContain(taskId);
  await expectTexts(page.locator('.timeline-item:is(.task, .schedule) title'), [
    'Task: build',
    `Schedule ${MARKUP} saved`,
  ]);
  await expectTexts(page.locator('.entry.agent'), []);
  await expectTexts(
    page.locator('.user header > :is(b, .status)'),
    'Alice answered System recorded Bob scheduled'.split(' '),
  );
  await page.locator('.timeline-item.task').click();
  await expectTexts(getRegion('Details').locator('dd:nth-of-type(n + 3)'), ['{}', `progress:${MARKUP}`, taskId]);
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
  expect(await findAccessibilityViolations(page)).toEqual([]);

  for (const label of ['Cancel', 'Withdraw', 'Delete']) await getButton(label).click();
  await expectTexts(getRegion('Background'), []);
  await expectTexts(page.locator('.user header > b'), ['Alice', 'System', 'Bob', `Task ${taskId}`]);
  await expectTexts(page.locator('.step .tag'), ['cancelled']);
});

it('shows markup as text, in every component', async () => {
  const session = cluster.createSession(`${createSessionKey()} ${MARKUP}/?#%`);
  const model = cluster.model.getQueue(session.key.split(' ')[0]);
  await session.send(MARKUP, { sender: { name: MARKUP } });
  (await model.takeNext()).callTools({ name: 'work', args: { q: MARKUP } });
  const tool = await session.tools.takeNext();
  await session.send(MARKUP);

  await page.goto(`${url}/#sessions`);
  await page.getByTitle(session.key).click();
  await expectTexts(getRegion('Waiting').locator('.text'), [MARKUP]);
  tool.returnResult(MARKUP);
  (await model.takeNext()).sendReply(MARKUP);
  await expectTexts(getChatTexts(), [MARKUP, MARKUP, MARKUP]);
  await page.locator('.timeline-item.tool').click();
  await expectTexts(page.locator('h1, .user:first-child b, dd:last-child'), [session.key, MARKUP, MARKUP]);
  expect([await page.title(), await page.locator('.sessions :is(img, script)').count()]).toEqual([
    `${session.key} · steerq`,
    0,
  ]);
});

it('counts a waiting message down once the run has ended, and edits, withdraws and stops', async () => {
  const session = cluster.createSession();
  await session.ask('/queue debounce:50s', STAFF);
  const request = await session.startRunAtModelCall('A');
  await page.goto(getSessionUrl(session));
  await page.getByLabel('Mode for later messages').selectOption('followup');
  await session.waitForEvent('settings.changed', 2);
  await session.send('B');
  await session.send('C');
  await expectTexts(page.getByRole('timer'), Array(2).fill('Waits for this run to end'));
  request.sendReply('Done');
  await expectTexts(page.getByRole('timer'), Array(2).fill('Due in …'));
  const first = await page.getByRole('timer').first().textContent();
  await waitUntil(async () => first !== (await page.getByRole('timer').first().textContent()));

  await getButton('Withdraw').first().click();
  await expectTexts(getRegion('Waiting').locator('.text'), ['C']);
  await getButton('Edit').click();
  await submitText('New text', 'D');
  await expectTexts(getRegion('Waiting').locator('.text'), ['D']);
  await expectTexts(page.locator('.user', { hasText: 'edited' }).locator('.text'), ['D']);
  await getButton('Stop').click();
  await getButton('Stop and cancel 1 message').click();
  expect((await session.getOutcome()).statuses).toEqual({
    '/queue debounce:50s': 'handled',
    '/queue followup': 'handled',
    '/stop': 'handled',
    A: 'answered',
    B: 'cancelled',
    D: 'cancelled',
  });
});

it('keeps the text of a rejected edit, and shows the error', async () => {
  const session = cluster.createSession();
  const request = await session.startRunAtModelCall('A');
  await session.send('B');
  await page.goto(getSessionUrl(session));
  await getButton('Edit').click();
  request.sendReply('Done');
  replyWithEcho(await session.model.takeNext());
  await submitText('New text', 'C');
  await expectTexts(page.getByRole('alert'), ['The message is no longer waiting, so it cannot be changed.']);
  expect(await page.getByLabel('New text').inputValue()).toBe('C');
});

it('loads the latest of 10,000 events first, and finds a message among them', async () => {
  const key = createSessionKey();
  await new Client({ url, token: TOKEN }).session(key).import(createLongLog(1000));
  const cursors: number[] = [];
  page.on('request', (request) => cursors.push(Number(new URL(request.url()).searchParams.get('after') ?? Infinity)));
  await page.goto(getSessionUrl({ key }));
  await expectTexts(page.locator('.timeline header small'), ['10,000 events']);
  await expectTexts(page.locator('.run title').last(), ['Run 1000']);
  expect(await page.locator('body *').count()).toBeLessThan(1500);
  expect(Math.min(...cursors)).toBe(9500);

  const scroller = page.locator('.scroller');
  const initialWidth = await scroller.evaluate((element) => ((element.scrollLeft = 0), element.scrollWidth));
  await waitUntil(() => scroller.evaluate((element, width) => element.scrollWidth > width, initialWidth));
  await page.locator('.run', { hasText: 'Run 951' }).waitFor();

  await page.getByLabel('Find a message').fill('number 500.');
  await expectTexts(getChatTexts(), ['Number 500.']);
  await getChatTexts().click();
  await page.locator('.timeline-item.message[data-selected]').waitFor();
  await getButton('Latest').click();
  await expectTexts(page.locator('.run title').last(), ['Run 1000']);
});

it('removes an erased session from the page, and shows a new one of the same key', async () => {
  const session = cluster.createSession();
  await session.ask('/status');
  await page.goto(getSessionUrl(session));
  await expectTexts(getChatTexts(), ['/status']);
  await new Client({ url, token: TOKEN }).session(session.key).erase();
  await page.getByText('This session was erased').waitFor();
  expect(await getChatTexts().count()).toBe(0);

  await session.ask('/stop');
  await expectTexts(getChatTexts(), ['/stop']);
});

it('removes an erased session whose successor has a longer log before the next check', async () => {
  const session = cluster.createSession();
  await session.ask('/status');
  await page.clock.install();
  await page.goto(getSessionUrl(session));
  await expectTexts(getChatTexts(), ['/status']);
  await page.clock.pauseAt(Date.now() + 60_000);
  await new Client({ url, token: TOKEN }).session(session.key).erase();
  await session.ask('/stop');
  await session.ask('/stop');
  await page.clock.resume();
  await expectTexts(getChatTexts(), ['/stop', '/stop']);
});

it("explains a model's delay and its retry", async () => {
  const session = cluster.createSession();
  const request = await session.startRunAtModelCall('A');
  await page.goto(getSessionUrl(session));
  await expectTexts(page.locator('.draft small'), ['Waiting for the model · …']);
  request.streamText('Lost');
  await expectTexts(getChatTexts(), ['A', 'Lost']);
  request.truncateStream();
  await expectTexts(page.locator('.draft :is(small, .text)'), ['Retrying the model · …', '']);

  (await session.model.takeNext()).sendError(429, { 'retry-after': '3' });
  await page
    .locator('.delay-notice', { hasText: 'because the model is at its rate limit. 2 attempts failed.' })
    .waitFor();
  await expectTexts(page.locator('main').getByRole('status'), ['delayed']);

  const retry = await session.model.takeNext();
  await expectTexts(page.locator('.draft small, .delay-notice'), ['Retrying the model · …']);
  retry.sendReply('Done');
  await expectTexts(getChatTexts(), ['A', 'Done']);
  expect(await page.locator('.draft').count()).toBe(0);
});

it('marks the messages and answers that a rewind has replaced', async () => {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.ask('A');
  const { id } = await session.ask('B');
  await session.ask('C');
  await page.goto(getSessionUrl(session));
  cluster.model.resetHistory(session.key);
  await new Client({ url, token: TOKEN }).session(session.key).rewind(id, { text: 'D' });
  await expectTexts(page.locator('.entry:not([data-rewound]) > .text'), ['A', 're: A', 'D', 're: D']);
  expect(await page.locator('.entry:has([data-tone=rewound]) > .text').allTextContents()).toEqual([
    'B',
    're: B',
    'C',
    're: C',
  ]);
});

it('offers an attachment for download', async () => {
  const session = cluster.createSession();
  const attachments = [{ name: 'notes.html', mediaType: 'text/plain', data: btoa(MARKUP) }];
  await new Client({ url, token: TOKEN }).session(session.key).send({ text: 'A', attachments, wake: false });
  await page.goto(getSessionUrl(session));
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('notes.html').click()]);
  expect([download.suggestedFilename(), await readFile(await download.path(), 'utf8')]).toEqual(['notes.html', MARKUP]);
});
