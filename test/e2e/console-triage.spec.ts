// The console's overview and lists, in Chromium.
import { findAccessibilityViolations } from '../support/accessibility.ts';
import { waitUntil } from '../support/index.ts';
import { OPERATOR_TOKEN, TriageCluster } from '../support/triage-cluster.ts';
import { clickTwice, expectTexts, getButton, page, url, useConsole } from '../support/use-console.ts';

const ANN = { id: 'u-1', name: 'Ann <b>Example</b>' };

const deployment = new TriageCluster();
beforeAll(() => deployment.start({ config: { agents: { sales: {} }, tenants: { north: { tokensPerDay: 5000 } } } }));
afterAll(() => deployment.stop());
beforeEach(() => void (deployment.isModelFailing = true));
useConsole(
  {
    get api() {
      return deployment.cluster.api;
    },
  },
  OPERATOR_TOKEN,
);

const getRows = () => page.locator('.session-row b');
const getReport = () => page.getByRole('status');
const getCard = (title: string) => page.locator('.stat-card', { hasText: new RegExp(`^${title}`) });
const getEvents = (key: string, type) => deployment.cluster.createSession(key).getEventsByType(type);
const failMessage = (key: string, fields = {}) => deployment.client.session(key).ask({ text: 'fail', ...fields });
const getFocusedTag = () => page.evaluate(() => document.activeElement!.tagName);
const movePointerAway = () => page.mouse.move(0, 0);

it('opens on live counts, each of which opens its list, as do the figures on Workers', async () => {
  await page.goto(url);
  await page.getByText('Nothing needs attention').waitFor();

  await failMessage('first:failed', { sender: ANN, tenant: 'north' });
  await deployment.giveUpDelivery('first:undelivered');
  await deployment.requestApprovals('first:approval');
  await deployment.client.session('first:paused').pause();

  await expectTexts(page.locator('.stat-card strong'), ['1', '1', '1', '1', '0', '0']);
  await expectTexts(page.locator('.causes small'), [`1 session · ${ANN.name}`, '1 session · first:undelivered']);
  for (const [pageName, title] of [
    ['overview', 'Failed'],
    ['overview', 'Paused'],
    ['overview', 'Undelivered'],
    ['workers', 'Failed'],
    ['workers', 'Undelivered'],
  ]) {
    await page.goto(`${url}/#${pageName}`);
    await getCard(title).click();
    await expectTexts(getRows(), [`first:${title.toLowerCase()}`]);
    expect(await getFocusedTag()).toBe('H1');
  }
  await page.goto(url);
  await getCard('Waiting for approval').click();
  await expectTexts(page.locator('.origin a'), ['first:approval']);
});

it('has no accessibility violation on any page, or in the confirmation', async () => {
  await failMessage('axe:failed', { sender: ANN, tenant: 'north' });
  await deployment.requestApprovals('axe:approval');
  const selectorsByPage = {
    overview: '.causes a',
    approvals: '.approval',
    tenants: '.tenant-row',
    workers: 'tbody',
    'sessions?search=nobody': '.empty-state',
    'sessions?status=failed': '.session-row button',
  };

  for (const [hash, selector] of Object.entries(selectorsByPage)) {
    await page.goto(`${url}/#${hash}`);
    await page.locator(selector).first().waitFor();
    expect([hash, await findAccessibilityViolations(page)]).toEqual([hash, []]);
  }
  await getButton('Retry all').click();
  await page.getByRole('dialog').waitFor();
  expect(await findAccessibilityViolations(page)).toEqual([]);
});

it('keeps the filters in the URL, through a reload and an open session', async () => {
  await failMessage('filter:1', { sender: { name: 'Zoë' }, tenant: 'south', agent: 'sales' });
  await failMessage('filter:2', { sender: { name: 'Zoë' }, tenant: 'south' });
  await deployment.client
    .session('filter:3')
    .ask({ text: 'Hello', sender: { name: 'Zoë' }, tenant: 'south', agent: 'sales' });
  await page.setViewportSize({ width: 390, height: 750 });
  await page.goto(`${url}/#sessions`);

  await page.getByLabel('Search sessions').pressSequentially('ZOË');
  await page.getByLabel('Tenant').fill('south');
  await page.getByLabel('Agent').selectOption('sales');
  await page.getByLabel('Status').selectOption('failed');
  await page.reload();
  await expectTexts(getRows(), ['filter:1']);
  await getRows().click();
  await page.getByRole('link', { name: 'All sessions' }).click();

  await page.waitForURL(`${url}/#sessions?status=failed&tenant=south&agent=sales&search=ZO%C3%8B`);
  await expectTexts(page.locator('.session-row .owner'), ['Zoë · tenant south · agent sales']);
});

it('opens each page of a list at its top, and keeps the focus on the last one', async () => {
  for (let index = 0; index < 70; index++) await deployment.client.session(`paged:${index}`).ask('/status');
  await page.goto(`${url}/#sessions?search=paged:`);
  await page.getByTitle('paged:20', { exact: true }).scrollIntoViewIfNeeded();

  await getButton('Older').click();

  await expectTexts(getRows().first(), ['paged:19']);
  expect(await page.locator('.session-rows').evaluate(({ scrollTop }) => scrollTop)).toBe(0);
  expect(await getFocusedTag()).toBe('BUTTON');
});

it('moves no row under the pointer, and reorders once the pointer has left', async () => {
  for (const key of ['held:1', 'held:2', 'held:3']) await failMessage(key);
  await page.goto(`${url}/#sessions?status=failed&search=held:`);
  const row = page.getByTitle('held:2', { exact: true });
  await row.hover();
  const box = await row.boundingBox();

  await deployment.client.dismissFailures({ status: 'failed', session: 'held:3' });
  await failMessage('held:1');
  await failMessage('held:4');

  await expectTexts(getRows(), ['held:2', 'held:1', 'held:4']);
  expect(await row.boundingBox()).toEqual(box);
  await movePointerAway();
  await expectTexts(getRows(), ['held:4', 'held:1', 'held:2']);
});

it('ignores a tap on a row that has just moved', async () => {
  await failMessage('tapped:1');
  const listUrl = `${url}/#sessions?search=tapped:`;
  await page.goto(listUrl);
  await getRows().waitFor();
  // The page dispatches the tap as soon as the row appears, so a slow test process cannot delay it.
  await page.evaluate(() => {
    new MutationObserver((_, observer) => {
      const link = document.querySelector('a[title="tapped:2"]');
      link?.dispatchEvent(new PointerEvent('click', { bubbles: true, cancelable: true, pointerType: 'touch' }));
      if (link) observer.disconnect();
    }).observe(document.body, { subtree: true, childList: true });
  });

  await failMessage('tapped:2');

  await expectTexts(getRows(), ['tapped:2', 'tapped:1']);
  expect(page.url()).toBe(listUrl);
});

it('retries one session for a double click, and keeps the focus in the list', async () => {
  for (const key of ['double:1', 'double:2']) await failMessage(key);
  deployment.isModelFailing = false;
  await page.goto(`${url}/#sessions?status=failed&search=double:`);

  await clickTwice(getButton('Retry').first());

  await expectTexts(getReport(), ['Retried 1 failed message in double:2.']);
  await expectTexts(getRows(), ['double:1']);
  expect(await getEvents('double:1', 'message.received')).toHaveLength(1);
  expect(await getFocusedTag()).not.toBe('BODY');
});

it('says how many it will retry, asks first, and retries each once although a response is lost', async () => {
  for (const key of ['lost:1', 'lost:2', 'lost:2', 'unmatched']) await failMessage(key);
  await page.goto(`${url}/#sessions?status=failed&search=lost:`);
  await getButton('Retry all').click();
  await expectTexts(page.getByRole('dialog').getByRole('heading'), ['Retry 3 failed messages in 2 sessions?']);
  await page.keyboard.press('Escape');
  expect(await getEvents('lost:1', 'message.received')).toHaveLength(1);

  await getButton('Retry all').click();
  await page.getByRole('dialog').waitFor();
  // The retry fails too before the request is repeated.
  const loseResponse = async (route) => {
    await route.fetch();
    await deployment.cluster.createSession('lost:1').waitForEvent('run.ended', 2);
    await route.abort();
  };
  await page.route('**/failures/retry', loseResponse, { times: 1 });
  await clickTwice(getButton('Retry 3'));

  await expectTexts(getReport(), ['3 had already been handled.']);
  expect(await getEvents('lost:1', 'message.received')).toHaveLength(2);
  expect(await getEvents('unmatched', 'message.received')).toHaveLength(1);
  expect(await getFocusedTag()).not.toBe('BODY');
});

it('retries one given-up delivery, and dismisses another after asking', async () => {
  for (const key of ['outbox:1', 'outbox:2']) await deployment.giveUpDelivery(key);
  await page.goto(`${url}/#sessions?status=undelivered&search=outbox:`);

  await getButton('Retry').first().click();
  await deployment.cluster.createSession('outbox:2').waitForEvent('delivery.completed');
  await expectTexts(getRows(), ['outbox:1']);
  await getButton('Dismiss').click();
  await getButton('Dismiss 1').click();

  await expectTexts(getReport(), ['Dismissed 1 given-up delivery in outbox:1.']);
  await expectTexts(getRows(), []);
});

it("removes a dismissed failure from its session's page too", async () => {
  await failMessage('dismissed:1');
  await page.goto(`${url}/#sessions?key=dismissed:1`);
  await expectTexts(getButton('Retry'), ['Retry']);

  await deployment.client.dismissFailures({ status: 'failed', session: 'dismissed:1' });

  await expectTexts(getButton('Retry'), []);
});

it('decides one call for a double click, with its arguments in view and a reason', async () => {
  await deployment.requestApprovals('refund:1', { sender: ANN }, 2);
  await page.goto(`${url}/#approvals?search=refund:`);
  const getArguments = () => page.getByRole('group', { name: 'Arguments' });
  const formatArguments = (order: number) => JSON.stringify({ q: `order ${order}` }, null, 2);
  await expectTexts(getArguments(), [1001, 1002].map(formatArguments));

  await clickTwice(getButton('Approve').first());
  await expectTexts(getArguments(), [formatArguments(1002)]);
  expect(await getEvents('refund:1', 'approval.decided')).toMatchObject([{ decision: 'approved' }]);
  expect(await getFocusedTag()).not.toBe('BODY');
  await page.getByLabel('Reason').fill('Already refunded');
  await getButton('Deny').click();

  await page.getByText('No waiting call matches').waitFor();
  expect((await getEvents('refund:1', 'approval.decided'))[1]).toMatchObject({
    decision: 'denied',
    reason: 'Already refunded',
  });
});

it('leads to the login page when the login has expired, retries nothing, and returns to the list', async () => {
  await failMessage('expired:1');
  const hash = '#sessions?status=failed&search=expired';
  await page.goto(`${url}/${hash}`);
  await getButton('Retry all').click();
  await getButton('Retry 1').waitFor();
  // Polling is held, so that it is the click that meets the expired login.
  const heldPoll = Promise.withResolvers<void>();
  await page.route('**/v1/sessions?*', () => heldPoll.resolve(), { times: 1 });
  await heldPoll.promise;
  await page.context().clearCookies();

  await getButton('Retry 1').click();
  await page.locator('input[type=password]').fill(OPERATOR_TOKEN);
  await page.keyboard.press('Enter');

  await expectTexts(getRows(), ['expired:1']);
  expect(page.url()).toBe(`${url}/${hash}`);
  expect(await getEvents('expired:1', 'message.received')).toHaveLength(1);
});

it('clears the error of an action and of the list once steerq responds again', async () => {
  await failMessage('offline:1');
  await page.goto(`${url}/#sessions?status=failed&search=offline:`);
  await getRows().waitFor();
  await page.route('**/v1/**', (route) => route.abort());
  await getButton('Retry').click();
  await page.getByRole('alert').getByText('Cannot reach steerq').waitFor();

  await page.unrouteAll();

  await expectTexts(page.getByRole('alert'), []);
});

it("shows a tenant's usage against its budget, and opens its sessions", async () => {
  await deployment.client.session('north:1').send({ text: 'hold', tenant: 'north' });
  const request = await waitUntil(() => deployment.heldRequests[0]);
  await page.goto(`${url}/#tenants`);
  const row = page.locator('.tenant-row', { hasText: 'north' });
  await expectTexts(row.locator('dd').first(), ['1 100% of all runs']);

  request.reportUsage(5000, 200);
  request.sendReply('Done');

  await expectTexts(row.locator('b'), ['0', '0', '5,200 of 5,000', '5,200']);
  await expectTexts(row.locator('.tag'), ['budget spent']);
  await row.getByRole('link').click();
  await expectTexts(getRows().first(), ['north:1']);
});

// Last, because it opens the model's circuit breaker.
it("shows a provider's outage and who waits for it, until it ends", async () => {
  await deployment.client.session('outage:1').send({ text: 'outage', sender: { name: 'Ben' }, agent: 'sales' });
  await page.goto(url);
  const cause = page.getByRole('link', { name: /the model is unavailable/ });
  await expectTexts(cause.locator('small'), ['1 session · agent sales · longest wait … · Ben']);
  await cause.click();
  await expectTexts(getRows(), ['outage:1']);

  deployment.isModelFailing = false;

  await expectTexts(getRows(), []);
});
