// examples/nest-chat as a user gets it: a copy outside the checkout, with the tarball, in Chromium.
import { join } from 'node:path';
import { Client } from '#libs/client';
import { readManifest, resolvePackagePath } from '#libs/common';
import { startChromium } from '../support/chromium.ts';
import { ModelServer, replyWithEcho, TestProcess, waitUntil } from '../support/index.ts';
import {
  createEnvironment,
  INSTALL_TIMEOUT_MS,
  OK,
  packTarball,
  readJson,
  runCommand,
  useProject,
} from './package/project.ts';

const OPERATOR_TOKEN = 'operator-token-0123456789abcdef0123456789';
const STOPPED = 'Stopped before it was answered.';
const JOINED = '↳ Your message joined the run here';

const model = new ModelServer();
const applications = [];
let browser;

// Before `useProject` removes the applications' directory.
afterAll(() => Promise.all([browser?.close(), model.stop(), ...applications.map((application) => application.kill())]));

const project = useProject(packTarball, resolvePackagePath('examples/nest-chat'));

beforeAll(async () => {
  await runCommand(project, ['npm', 'run', 'build']);
  [browser] = await Promise.all([startChromium(), model.start()]);
}, INSTALL_TIMEOUT_MS);

async function startApplication(env) {
  const dataDirectory = join(project, `data-${applications.length}`);
  const options = { cwd: project, env: { ...createEnvironment(), PORT: '0', STEERQ_DATA_DIR: dataDirectory, ...env } };
  const application = new TestProcess(process.execPath, ['dist/server/main.js'], options);
  applications.push(application);
  return { application, url: (await application.waitForOutput(/Open (\S+)\n/))[1] };
}

async function logIn(url, username) {
  const context = await browser.newContext({ baseURL: url });
  const page = await context.newPage();
  await page.goto('/');
  await page.getByLabel('Username').fill(username);
  await clickButton(page, 'Log in');
  await page.getByRole('log').waitFor();
  return page;
}

const clickButton = (page, name) => page.getByRole('button', { name, exact: true }).last().click();

async function sendMessage(page, text) {
  await page.getByLabel('Message').fill(text);
  await clickButton(page, 'Send');
}

const readMessages = (page) =>
  page
    .locator('article')
    .evaluateAll((articles) =>
      articles.map((article) =>
        [...article.querySelectorAll(':scope > :not(button)')].map((part) => part.textContent.trim()).join(' | '),
      ),
    );

/** Waits until the page ends with these messages. */
async function expectMessages(page, expectedMessages, { isBusy = false } = {}) {
  const expected = { isBusy, messages: expectedMessages };
  const readPage = async () => ({
    isBusy: (await page.getByRole('log').getAttribute('aria-busy')) === 'true',
    messages: (await readMessages(page)).slice(-expectedMessages.length),
  });
  await waitUntil(async () => JSON.stringify(await readPage()) === JSON.stringify(expected)).catch(() => {});
  expect(await readPage()).toEqual(expected);
}

test('depends on the tarball that `npm pack` writes', () => {
  const { dependencies } = readJson(resolvePackagePath('examples/nest-chat/package.json'));

  expect(dependencies.steerq).toBe(`file:../../steerq-${readManifest().version}.tgz`);
});

test('starts with no model key, calls its tool, and shuts down', async () => {
  const { application, url } = await startApplication();
  const page = await logIn(url, 'customer2');

  await sendMessage(page, 'Show my orders');

  await page.getByText(/The tool returned.*Monitor/).waitFor();
  await page.context().close();
  expect([OK, { code: null, signal: 'SIGTERM' }]).toContainEqual(await application.terminate());
});

// The tests continue one conversation, so each one starts from a page on which the earlier ones have worked.
describe('with a gated model', () => {
  const requests = model.getQueue('');
  const pageErrors = [];
  const steerqPaths = [];
  const tokens = [];
  let application, url, page, operator;

  beforeAll(async () => {
    const env = { MODEL_URL: model.baseUrl, STEERQ_TOKEN: OPERATOR_TOKEN, TOKEN_TTL_SECONDS: '3' };
    ({ application, url } = await startApplication(env));
    operator = new Client({ url: `${url}/agent`, token: OPERATOR_TOKEN }).session('shop:customer1');
    page = await logIn(url, 'customer1');
    page.on('pageerror', (error) => pageErrors.push(error.message));
    page.on('request', (request) => {
      const token = request.headers().authorization?.replace('Bearer ', '');
      if (token) steerqPaths.push(new URL(request.url()).pathname);
      if (token && !tokens.includes(token)) tokens.push(token);
    });
  });

  afterEach(() => {
    if (pageErrors.length > 0) throw new Error(pageErrors.splice(0).join('\n'));
  });

  async function startAnswer(text, partialText) {
    await sendMessage(page, text);
    const request = await requests.takeNext();
    request.streamText(partialText);
    await expectMessages(page, [text, partialText], { isBusy: true });
    return request;
  }

  test('a tool gets the private context, and the model gets dynamic instructions', async () => {
    await sendMessage(page, 'Orders?');
    const request = await requests.takeNext();
    request.callTools('listOrders');
    const next = await requests.takeNext();
    next.sendReply('Two orders.');

    await expectMessages(page, ['Orders?', 'listOrders {} done | Two orders.']);
    expect(request.body.messages[0].content).toMatch(/shop's assistant.*premium plan/s);
    expect(next.results).toEqual([expect.stringContaining('Desk lamp')]);
  });

  test('a message sent mid-answer joins the run, and the page shows where', async () => {
    const request = await startAnswer('Table for four', 'Booking');
    await sendMessage(page, 'Make it six');
    await waitUntil(async () => (await operator.info()).waiting.length === 1);
    request.sendReply(' it.');
    replyWithEcho(await requests.takeNext());

    const messages = ['Table for four', 'Booking it.', 'Make it six', `${JOINED} | re: Make it six`];
    await expectMessages(page, messages);
    await page.reload();
    await expectMessages(page, messages);
  });

  test('Stop ends the run on the server and keeps the partial text', async () => {
    const request = await startAnswer('Long story', 'Once upon');

    await clickButton(page, 'Stop');

    await expectMessages(page, ['Long story', `Once upon | ${STOPPED}`]);
    await waitUntil(() => request.isAborted);
    await page.reload();
    await expectMessages(page, ['Long story', `Once upon | ${STOPPED}`]);
  });

  test('a reload, a second tab and a renewed token all keep the text whole, and closing a tab stops nothing', async () => {
    const request = await startAnswer('Count', 'One');
    await page.reload();
    request.streamText(' two');
    const secondTab = await page.context().newPage();
    await secondTab.goto('/');
    for (const tab of [page, secondTab]) await expectMessages(tab, ['Count', 'One two'], { isBusy: true });

    await secondTab.close();
    const tokenCount = tokens.length;
    await waitUntil(() => tokens.length > tokenCount);
    request.streamText(' three');
    await expectMessages(page, ['Count', 'One two three'], { isBusy: true });
    request.sendReply('.');

    await expectMessages(page, ['Count', 'One two three.']);
  });

  test.each([
    ['Deny', 17, 'denied', /denied/i],
    ['Approve', 17, 'done', /"status":"cancelled"/],
    ['Approve', 18, 'failed', /no open order 18/],
  ])('%s, after a reload, decides a call for order %i: %s', async (button, number, state, resultPattern) => {
    const call = `cancelOrder {"number":${number}}`;
    await sendMessage(page, 'Cancel it');
    (await requests.takeNext()).callTools({ name: 'cancelOrder', args: { number } });
    await expectMessages(page, [`${call} needs your approval Approve Deny`]);
    await page.reload();

    await clickButton(page, button);
    const next = await requests.takeNext();
    next.sendReply('Noted.');

    await expectMessages(page, ['Cancel it', `${call} ${state} | Noted.`]);
    expect(next.results).toEqual([expect.stringMatching(resultPattern)]);
  });

  test('files go in both directions', async () => {
    await page
      .getByLabel('Files')
      .setInputFiles({ name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('my note') });
    await sendMessage(page, 'Export');
    const request = await requests.takeNext();
    request.callTools('exportOrders');
    (await requests.takeNext()).sendReply('Here.');
    await expectMessages(page, ['note.txt | Export', 'exportOrders {} done | Here. | orders.csv']);
    await page.reload();

    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('link', { name: 'orders.csv' }).click(),
    ]);

    expect(JSON.stringify(request.body)).toContain('my note');
    expect(Buffer.concat(await (await download.createReadStream()).toArray()).toString()).toContain(
      '18,Keyboard,shipped',
    );
  });

  test('edit and regenerate replace the end of the history, after a reload too', async () => {
    (await startAnswer('Frist', 'Old')).sendReply('.');
    await expectMessages(page, ['Frist', 'Old.']);
    await page.reload();

    page.once('dialog', (dialog) => void dialog.accept('First'));
    await clickButton(page, 'Edit');
    (await requests.takeNext()).sendReply('Edited.');
    await expectMessages(page, ['Here. | orders.csv', 'First', 'Edited.']);
    await clickButton(page, 'Regenerate');
    const request = await requests.takeNext();
    request.sendReply('Regenerated.');

    await expectMessages(page, ['Here. | orders.csv', 'First', 'Regenerated.']);
    expect(JSON.stringify(request.transcript)).not.toMatch(/Frist|Old\.|Edited/);
  });

  test("a command's notice, a failure and an operator's reply are shown", async () => {
    await sendMessage(page, '/status');
    await expectMessages(page, ['/status', 'Idle. Nothing is waiting.']);

    await sendMessage(page, 'Fail');
    (await requests.takeNext()).sendError(401);
    await page.getByRole('alert').waitFor();

    await operator.pause();
    await operator.reply('A person here.');
    await operator.resume();
    await expectMessages(page, ['Support | A person here.']);
  });

  test('older pages complete the history', async () => {
    await page.reload();
    await expectMessages(page, ['Support | A person here.']);
    expect(await readMessages(page)).not.toContain('Orders?');

    await clickButton(page, 'Show older messages');

    await page.getByRole('button', { name: 'Show older messages' }).waitFor({ state: 'detached' });
    expect((await readMessages(page)).slice(0, 3)).toEqual(['Orders?', 'Two orders.', 'Table for four']);
  });

  test('the private context is not in the page, its tokens, the model requests, the events or the log', async () => {
    const decodedTokens = tokens.flatMap((token) =>
      token.split('.').map((part) => Buffer.from(part, 'base64url').toString()),
    );
    const sources = {
      page: await page.content(),
      tokens: decodedTokens.join(),
      model: JSON.stringify(requests.all.map(({ body }) => body)),
      events: await operator.export(),
      log: application.output,
    };

    expect(tokens.length).toBeGreaterThan(1);
    expect(Object.keys(sources).filter((name) => sources[name].includes('private-key'))).toEqual([]);
  });

  test('steerq is served only under its mount path, and only to the logged-in customer', async () => {
    const otherPage = await logIn(url, 'customer2');
    const { token } = await (await otherPage.request.get('/api/chat-token')).json();
    const getStatus = async (path, headers) => (await fetch(url + path, { headers })).status;
    const path = '/v1/sessions/shop:customer1/messages';

    expect(new Set(steerqPaths.map((steerqPath) => steerqPath.split('/')[1]))).toEqual(new Set(['agent']));
    expect([
      await getStatus(path, { authorization: `Bearer ${OPERATOR_TOKEN}` }),
      await getStatus(`/agent${path}`),
      await getStatus(`/agent${path}`, { authorization: `Bearer ${token}` }),
      await getStatus('/api/chat-token'),
    ]).toEqual([404, 401, 403, 401]);
    expect(await readMessages(otherPage)).toEqual([]);
  });
});
