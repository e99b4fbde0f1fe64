import { useCluster } from '../support/use-cluster.ts';
import { expectTexts, getButton, getSessionUrl, page, submitText, url, useConsole } from '../support/use-console.ts';

const TOKEN = 'the-operator-token';

const cluster = useCluster({ env: { STEERQ_TOKEN: TOKEN } });
useConsole(cluster, TOKEN);

it('asks for the token, redirects to the requested page, and logs out', async () => {
  await page.context().clearCookies();
  await page.goto(`${url}/#workers`);
  await submitText('Operator token', 'wrong');
  await expectTexts(page.getByRole('alert'), ['That is not the operator token.']);
  await submitText('Operator token', TOKEN);
  await page.waitForURL(`${url}/#workers`);
  await expectTexts(page.locator('tbody td:nth-child(2)'), [String(cluster.workers[0].pid)]);

  await getButton('Log out').click();
  await page.waitForURL(`${url}/login`);
  expect(await page.context().cookies()).toEqual([]);
});

it('returns to the login page when the login cookie is missing', async () => {
  await page.goto(`${url}/#sessions`);
  await page.context().clearCookies();
  await getButton('Log in').waitFor();
  expect(page.url()).toBe(`${url}/login#sessions`);
});

it('lists sessions live, and searches them from the keyboard', async () => {
  const session = cluster.createSession();
  const rows = page.locator('.session-list li :is(b, .status, .tag)');
  await page.goto(`${url}/#sessions`);
  await page.getByLabel('Search sessions').waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type(session.key.toUpperCase());
  await page.getByText('No session matches').waitFor();

  await session.startRunAtModelCall('A');
  await session.send('B');
  await expectTexts(rows, [session.key, 'running', '1 waiting']);
  await page.keyboard.press('Enter');
  await expectTexts(page.locator('h1'), [session.key]);
  expect(page.url()).toBe(`${url}/#sessions?search=${session.key.toUpperCase()}&key=${session.key}`);
  await session.stop();
  await expectTexts(rows, [session.key, 'idle']);
});

it('opens the first match of the typed search before the list is updated', async () => {
  const [expectedSession, latestSession] = [cluster.createSession(), cluster.createSession()];
  for (const session of [expectedSession, latestSession]) await session.ask('/status');
  await page.goto(`${url}/#sessions`);
  await page.getByTitle(latestSession.key).waitFor();
  const enterPressed = Promise.withResolvers<void>();
  await page.route(/search=./, (route) => enterPressed.promise.then(() => route.continue()));

  await submitText('Search sessions', expectedSession.key);
  enterPressed.resolve();

  expect(await page.locator('.session-page h1').textContent()).toBe(expectedSession.key);
});

it('reports that Redis is unavailable, and recovers automatically', async () => {
  await page.goto(`${url}/#sessions`);
  await cluster.redis.kill();
  expect((await page.getByRole('alert').textContent()).trim()).toBe('Redis is unreachable.');
  await cluster.resetFaults();
  await expectTexts(page.getByRole('alert'), []);
});

it("links to Bull Board, which links back to a job's session and offers no action on it", async () => {
  const session = cluster.createSession();
  await session.startRunAtModelCall('A');
  await session.send('B', { mode: 'followup' });
  await page.goto(url);
  await page.getByRole('link', { name: 'Queues' }).click();
  await page.waitForURL(`${url}/admin/queues`);
  await page.goto(`${url}/admin/queues/queue/sessions?status=delayed`);
  const back = page.getByRole('link', { name: 'Open the session' });
  expect(url + (await back.getAttribute('href'))).toBe(getSessionUrl(session));
  expect(await page.locator('[class^=jobActions], [class^=queueActions]').count()).toBe(0);
  await session.stop();
});
