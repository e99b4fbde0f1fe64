import { Client } from '#libs/client';
import { findAccessibilityViolations } from '../support/accessibility.ts';
import { replyWithEcho } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';
import { expectTexts, getButton, getRegion, page, submitText, url, useConsole } from '../support/use-console.ts';

const TOKEN = 'the-operator-token';

const cluster = useCluster({ env: { STEERQ_TOKEN: TOKEN } });
useConsole(cluster, TOKEN);

const getCheckedMode = () => page.getByRole('radiogroup', { name: 'Mode' }).locator('label:has(:checked)');
const getSession = async () => cluster.createSession(await page.locator('a.session-key').textContent());

/** The playground sets no route, so the model server cannot identify its session. */
const [model, tools] = [cluster.model.getQueue(''), cluster.tools];

it('steers a burst into one run', async () => {
  await page.goto(`${url}/#playground`);
  await getButton('Send a burst').waitFor();
  expect(await findAccessibilityViolations(page)).toEqual([]);
  await getButton('Send a burst').click();
  (await model.takeNext()).callTools('work');
  const tool = await tools.getQueue((await page.locator('a.session-key').textContent())!).takeNext();
  await expectTexts(page.getByRole('timer'), Array(3).fill('Joins the run at its next boundary'));
  tool.returnResult();

  const request = await model.takeNext();
  expect(request.newTexts).toEqual([
    'I can only come after eight',
    'Somewhere with a vegan menu',
    'Make it a table for six',
  ]);
  request.streamText('Booked');
  await expectTexts(page.locator('.draft .text'), ['Booked']);
  request.sendReply(' for six.');
  await expectTexts(page.locator('.agent:not(.draft) .text'), ['Booked for six.']);
  await expectTexts(page.locator('.user small'), [
    'Started run 1 after …',
    ...Array(3).fill('Steered into run 1 after …'),
  ]);
});

it('sends as the chosen person in the chosen mode, on a phone', async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto(`${url}/#playground`);
  await submitText('Write as Alice', 'Make it red');
  await model.takeNext();
  await page.getByRole('radio', { name: 'interrupt' }).check();
  await page.getByRole('radio', { name: 'Carol' }).check();
  await submitText('Write as Carol', 'Blue instead');
  replyWithEcho(await model.takeNext());

  await expectTexts(page.locator('.user header > :is(b, .tag, .status)'), [
    ...'Alice steer superseded'.split(' '),
    ...'Operator command handled'.split(' '),
    ...'Carol interrupt answered'.split(' '),
  ]);
  const getOverflows = (boxes: Element[]) => boxes.map((box) => box.scrollWidth - box.clientWidth);
  expect(await page.locator('html, main').evaluateAll(getOverflows)).toEqual([0, 0]);
});

it("has one state for its mode switch and the session's setting, also after a reload", async () => {
  await page.goto(`${url}/#playground`);
  await submitText('Write as Alice', '/queue collect');
  await expectTexts(getCheckedMode(), ['collect']);
  await submitText('Write as Alice', 'A');
  replyWithEcho(await model.takeNext());
  const session = await getSession();
  expect((await session.waitForEvent('message.received', 2)).mode).toBe('collect');

  await page.getByRole('radio', { name: 'followup' }).check();
  await session.waitForEvent('settings.changed', 2);
  await page.reload();
  await expectTexts(getCheckedMode(), ['followup']);
});

it('resets the mode switch and closes the details when its session is erased', async () => {
  await page.goto(`${url}/#playground`);
  await page.getByRole('radio', { name: 'followup' }).check();
  await page.locator('.user .text').click();
  await new Client({ url, token: TOKEN }).session((await getSession()).key).erase();
  await expectTexts(page.locator('.user'), []);
  await expectTexts(getCheckedMode(), ['steer']);
  await submitText('Write as Alice', '/status');
  await expectTexts(page.locator('.user .text'), ['/status']);
  await expectTexts(getRegion('Details'), []);
});

it('sends no more of a burst after Stop', async () => {
  await page.goto(`${url}/#playground`);
  await getButton('Send a burst').click();
  await model.takeNext();
  await getButton('Stop').click();
  // The button is available again once the burst has ended.
  await getButton('Send a burst').click({ trial: true });

  const { runs, statuses } = await (await getSession()).getOutcome();
  expect(runs).toHaveLength(1);
  expect(Object.keys(statuses)).not.toContain('Make it a table for six');
});
