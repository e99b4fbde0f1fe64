import type { Route as InterceptedRequest } from 'playwright-core';
import { findAccessibilityViolations } from '../support/accessibility.ts';
import { replyWithEcho, waitUntil, type Session } from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/index.ts';
import { useCluster } from '../support/use-cluster.ts';
import {
  clickTwice,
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
const REPLY_BOX = 'Reply as a person';
const ALICE = { sender: { name: 'Alice' }, route: { channel: 'webhook', chat: 'alice' } };
const BOB = { sender: { name: 'Bob' }, route: { channel: 'webhook', chat: 'bob' } };

const endpoint = await new FakeWebhookEndpoint().start();
afterAll(() => endpoint.stop());
const cluster = useCluster({
  env: { STEERQ_TOKEN: TOKEN },
  config: { tools: { approval: ['work'] }, channels: { webhook: endpoint.config } },
});
useConsole(cluster, TOKEN);

const getFocusedTag = () => page.evaluate(() => document.activeElement.tagName);
const getWaitingTexts = () => getRegion('Waiting').locator('.text');
const getStateTags = () => page.locator('main').getByRole('status').locator('.tag');
const getAlerts = () => page.locator('main').getByRole('alert');

async function createPausedSession() {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.api.sendRequest('POST', `${session.path}/pause`, {});
  return session;
}

async function getDeliveredTexts(session: Session, count: number) {
  const requests = await endpoint.waitForRequests(session.key, count);
  return requests.map(({ body: { data } }) => `${data.route.chat}: ${data.text}`);
}

async function selectRecipient(name: string) {
  const value = await page.locator('option', { hasText: name }).getAttribute('value');
  await page.getByLabel('Reply to').selectOption(value);
}

async function dropResponse(request: InterceptedRequest) {
  await request.fetch();
  await request.abort();
}

describe('a double click', () => {
  it('decides one approval, and a denial carries its reason', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).callTools(
      { name: 'work', args: { q: '1' } },
      { name: 'work', args: { q: '2' } },
    );
    await page.goto(getSessionUrl(session));
    await clickTwice(getButton('Approve').first());
    await expectTexts(page.getByLabel('Arguments'), ['{\n  "q": "2"\n}']);
    expect(await getFocusedTag()).not.toBe('BODY');

    await page.getByLabel('Reason').fill('Too expensive');
    await getButton('Deny').click();
    (await session.tools.takeNext()).returnResult();
    replyWithEcho(await session.model.takeNext());
    expect(await session.getEventsByType('approval.decided')).toMatchObject([
      { decision: 'approved' },
      { decision: 'denied', reason: 'Too expensive' },
    ]);
    expect(await findAccessibilityViolations(page)).toEqual([]);
  });

  it('withdraws one message, and does not resume after pausing', async () => {
    const session = cluster.createSession();
    await session.ask('/status');
    await page.goto(getSessionUrl(session));
    await clickTwice(getButton('Pause'));
    await session.waitForEvent('session.paused');
    await session.send('A');
    await session.send('B');
    await expectTexts(getWaitingTexts(), ['A', 'B']);
    await clickTwice(getButton('Withdraw').first());

    await getButton('Withdraw').click({ trial: true });
    expect(await session.getView()).toMatchObject({ paused: true, waiting: [{ text: 'B' }] });
    await session.stop();
  });
});

it('reports a rejected Withdraw, although its message has left the list', async () => {
  const session = await createPausedSession();
  await session.send('A');
  await page.goto(getSessionUrl(session));
  await page.route(/\/messages\/[^/]+$/, async (request) => {
    await session.api.sendRequest('POST', `${session.path}/resume`, {});
    await expectTexts(getWaitingTexts(), []);
    await request.continue();
  });
  await getButton('Withdraw').click();
  expect(await getAlerts().textContent()).toBe('The message is no longer waiting, so it cannot be changed.');
});

it('asks before Stop cancels waiting messages, and says how many', async () => {
  const session = await createPausedSession();
  await session.send('A');
  await session.send('B');
  await page.goto(getSessionUrl(session));
  await clickTwice(getButton('Stop'));
  await page.getByRole('dialog').getByText('cancels 2 waiting messages').waitFor();
  expect(await findAccessibilityViolations(page)).toEqual([]);
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await getFocusedTag()).toBe('BUTTON');
  expect((await session.getView()).waiting).toHaveLength(2);

  await getButton('Stop').click();
  await getButton('Stop and cancel 2 messages').click();
  expect((await session.getOutcome()).statuses).toMatchObject({ A: 'cancelled', B: 'cancelled' });
});

it.each(['/stop', '/new'])('asks before a typed %s cancels waiting messages', async (command) => {
  const session = await createPausedSession();
  await session.send('A', ALICE);
  await page.goto(getSessionUrl(session));
  await submitText(REPLY_BOX, command);
  await expectTexts(page.getByRole('dialog').getByRole('button'), ['Keep them', 'Stop and cancel 1 message']);
  // A second Enter activates the cancel button.
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await page.locator(':focus').inputValue()).toBe(command);
  expect((await session.getView()).waiting).toHaveLength(1);

  await page.keyboard.press('Enter');
  await getButton('Stop and cancel 1 message').click();
  expect((await session.getOutcome()).statuses).toEqual({ A: 'cancelled', [command]: 'handled' });
  expect(await page.locator(':focus').inputValue()).toBe('');
});

describe('a reply', () => {
  it('goes to the recipient that the operator chose, each time', async () => {
    const session = await createPausedSession();
    await session.send('A', ALICE);
    await session.send('B', BOB);
    await page.goto(getSessionUrl(session));
    await submitText(REPLY_BOX, 'One');
    await expectTexts(getAlerts(), ['Choose who gets this reply.']);

    await selectRecipient('Alice');
    await submitText(REPLY_BOX, 'One');
    await expectTexts(getWaitingTexts(), ['B']);
    await submitText(REPLY_BOX, 'Two');
    expect(await getDeliveredTexts(session, 2)).toEqual(['alice: One', 'alice: Two']);
    await expectTexts(page.locator('.agent .tag'), ['delivered', 'delivered']);
    expect(await findAccessibilityViolations(page)).toEqual([]);
    await session.stop();
  });

  it('keeps a known route after a message without one', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    await session.ask('A', ALICE);
    await page.goto(getSessionUrl(session));
    await submitText(MESSAGE_BOX, 'B');
    await session.waitForEvent('run.ended', 2);
    await getButton('Pause').click();
    await submitText(REPLY_BOX, 'Hello');
    expect(await getDeliveredTexts(session, 2)).toEqual(['alice: re: A', 'alice: Hello']);
  });

  it('says so if nothing delivers to its route', async () => {
    const session = await createPausedSession();
    await session.send('A');
    await page.goto(getSessionUrl(session));
    await page.locator('.recipient').getByText('No bot or webhook delivers to this route').waitFor();
    await submitText(REPLY_BOX, 'Hello');
    await expectTexts(page.locator('.agent .tag'), ['not delivered']);
    expect(await session.getEventsByType('delivery.queued')).toEqual([]);
  });

  it.each(['arrived', 'was edited'])('does not answer a message that %s 150 ms earlier', async (change) => {
    const session = await createPausedSession();
    await session.send('A', ALICE);
    const original = change === 'was edited' && (await session.send('Original', ALICE));
    await page.clock.install();
    await page.goto(getSessionUrl(session));
    await page.getByLabel(REPLY_BOX).fill('One');
    await page.clock.pauseAt(Date.now() + 60_000);
    await (original ? session.edit(original, 'B') : session.send('B', ALICE));
    await waitUntil(async () => {
      // One animation frame.
      await page.clock.runFor(16);
      return (await getWaitingTexts().allTextContents()).includes('B');
    });
    await page.clock.runFor(150);
    await page.keyboard.press('Enter');
    await session.waitForEvent('operator.replied');
    expect((await session.getView()).waiting).toMatchObject([{ text: 'B' }]);

    await page.clock.runFor(1000);
    await submitText(REPLY_BOX, 'Two');
    await session.waitUntilIdle();
  });

  it.each([
    ['scrolled back', () => page.locator('.entries').evaluate((element) => element.scrollTo(0, 0))],
    ['filtered', () => page.getByLabel('Find a message').fill('line')],
  ])('does not answer a message that arrived while the chat was %s', async (_, hideChatEnd) => {
    const session = await createPausedSession();
    await session.send('line\n'.repeat(100), ALICE);
    await page.setViewportSize({ width: 375, height: 667 });
    await page.clock.install();
    await page.goto(getSessionUrl(session));
    await page.getByLabel(REPLY_BOX).waitFor();
    await hideChatEnd();
    await session.send('B', ALICE);
    await page.locator('option', { hasText: '2 waiting' }).waitFor({ state: 'attached' });
    await page.clock.runFor(2000);
    await submitText(REPLY_BOX, 'One');
    await session.waitForEvent('operator.replied');
    expect((await session.getView()).waiting).toMatchObject([{ text: 'B' }]);

    await page.locator('.agent', { hasText: 'One' }).waitFor();
    await page.clock.runFor(1000);
    await submitText(REPLY_BOX, 'Two');
    await session.waitUntilIdle();
  });

  it('is never a command, or a mistyped one', async () => {
    const session = await createPausedSession();
    await session.send('A', ALICE);
    await page.goto(getSessionUrl(session));
    await submitText(REPLY_BOX, '/status');
    await page.locator('.notice', { hasText: /paused/i }).waitFor();
    await submitText(REPLY_BOX, '/stauts');
    await getAlerts().getByText('This is not a valid command.').waitFor();
    await submitText(REPLY_BOX, 'Hello');
    expect(await getDeliveredTexts(session, 1)).toEqual(['alice: Hello']);
  });

  it('is not sent to the agent because another operator resumed while its box had no focus', async () => {
    const session = await createPausedSession();
    await page.goto(getSessionUrl(session));
    await page.getByLabel(REPLY_BOX).fill('Hello');
    await getButton('Reply').focus();
    await session.api.sendRequest('POST', `${session.path}/resume`, {});
    await page.getByLabel(MESSAGE_BOX).press('Enter');
    await getAlerts().getByText('after you typed this').waitFor();
    expect(await page.getByLabel(MESSAGE_BOX).inputValue()).toBe('Hello');
  });
});

describe('a draft', () => {
  it.each([
    ['message', MESSAGE_BOX, '/status', 'message.received'],
    ['reply', REPLY_BOX, 'Hello', 'operator.replied'],
  ] as const)('keeps its id, so a %s whose response is lost is stored once', async (kind, label, text, eventType) => {
    const session = kind === 'reply' ? await createPausedSession() : cluster.createSession();
    const postPattern = /\/(messages|replies)$/;
    await page.goto(getSessionUrl(session));
    await page.getByLabel(label).waitFor();
    // A hidden page closes its event stream, so the log cannot acknowledge the text either.
    await setPageHidden(true);
    await page.route(postPattern, dropResponse);
    await submitText(label, text);
    await getAlerts().getByText('Cannot reach steerq').waitFor();
    expect(await page.getByLabel(label).inputValue()).toBe(text);

    await page.unroute(postPattern);
    await Promise.all([page.waitForResponse(postPattern), page.keyboard.press('Enter')]);
    expect(await session.getEventsByType(eventType)).toHaveLength(1);
    await expectTexts(getAlerts(), []);
  });

  it('is acknowledged by the log if its response is lost', async () => {
    const session = cluster.createSession();
    await page.route(/\/messages$/, dropResponse);
    await page.goto(getSessionUrl(session));
    await submitText(MESSAGE_BOX, '/status');
    await expectTexts(page.locator('.user .text'), ['/status']);
    await waitUntil(() => page.evaluate(() => sessionStorage.length === 0));
    expect(await page.getByLabel(MESSAGE_BOX).inputValue()).toBe('');
    await page.unrouteAll({ behavior: 'ignoreErrors' });
  });

  it('keeps its text, but not the error, once the server is reachable', async () => {
    const session = cluster.createSession();
    await page.goto(getSessionUrl(session));
    await page.route(/\/messages$/, (request) => request.abort());
    await submitText(MESSAGE_BOX, 'A');
    await getAlerts().getByText('Cannot reach steerq').waitFor();
    await expectTexts(getAlerts(), []);
    await page.getByText('“A” was not confirmed.').waitFor();
    expect(await page.getByLabel(MESSAGE_BOX).inputValue()).toBe('A');
  });

  it('survives Pause, Resume, another session and an expired login', async () => {
    const [session, otherSession] = [cluster.createSession(), cluster.createSession()];
    await session.ask('/status');
    await page.goto(getSessionUrl(session));
    await page.getByLabel(MESSAGE_BOX).fill('Half a thought');
    await getButton('Pause').click();
    expect(await page.getByLabel(REPLY_BOX).inputValue()).toBe('Half a thought');
    await getButton('Resume').click();
    await page.goto(getSessionUrl(otherSession));
    await page.getByText('No session has this key').waitFor();
    expect(await page.getByLabel(MESSAGE_BOX).inputValue()).toBe('');

    await page.goto(getSessionUrl(session));
    await page.context().clearCookies();
    await submitText('Operator token', TOKEN);
    expect(await page.getByLabel(MESSAGE_BOX).inputValue()).toBe('Half a thought');

    await getButton('Log out').click();
    await page.waitForURL(`${url}/login`);
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });
});

describe('a retry', () => {
  it('runs a failed message once, whose details name the delivery of its notice', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A', ALICE)).sendError(401);
    await page.goto(getSessionUrl(session));
    await page.locator('.user .text').click();
    await expectTexts(getRegion('Details').locator('dt:has-text("delivery"), dt:has-text("delivery") + dd'), [
      'Notice delivery',
      'delivered',
    ]);

    await expectTexts(getStateTags(), ['failed']);

    await clickTwice(getButton('Retry'));
    (await session.model.takeNext()).sendReply('Done');
    await expectTexts(
      page.locator('.user header > :is(.tag, .status)'),
      'steer failed retried followup retry answered'.split(' '),
    );
    await expectTexts(getRegion('Failed'), []);
    await expectTexts(getStateTags(), ['idle']);
    expect(session.model.all).toHaveLength(2);
  });

  it('is offered for a failed message that precedes the loaded events', async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A', ALICE)).sendError(401);
    await session.waitUntilIdle();
    // Each command appends two events, and the page loads the last 500.
    await Promise.all(Array.from({ length: 260 }, () => session.send('/status')));
    await page.goto(getSessionUrl(session));
    await expectTexts(getRegion('Failed').locator('b, .text'), ['Alice', 'A']);
    await getButton('Retry').click();
    (await session.model.takeNext()).sendReply('Done');
    await expectTexts(getRegion('Failed'), []);
  });

  it('sends a failed delivery again, which then shows why it is pending and no longer as failed', async () => {
    const session = cluster.createSession();
    const deliveryEntry = page.locator('.step', { hasText: 'Delivery to' });
    endpoint.injectedResponses.set(session.key, [{ status: 410 }]);
    (await session.startRunAtModelCall('A', ALICE)).sendReply('Done');
    await page.goto(getSessionUrl(session));
    await expectTexts(deliveryEntry.locator('.tag'), ['failed']);
    await expectTexts(getStateTags(), ['undelivered']);
    expect(await findAccessibilityViolations(page)).toEqual([]);

    endpoint.injectedResponses.set(session.key, Array(100).fill({ status: 502 }));
    await getButton('Retry delivery').click();
    await deliveryEntry.getByText(/It will be tried again. The first error: .*502/).waitFor();
    await expectTexts(deliveryEntry.locator('.tag'), ['pending']);
    endpoint.injectedResponses.delete(session.key);
    await expectTexts(deliveryEntry.or(getRegion('Failed')), []);
  });
});
