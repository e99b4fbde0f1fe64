// The manual's links, configurations and examples, held against the product.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { loadConfig } from '#libs/config';
import { ApiClient, ModelServer, createSessionKey, Session, SteerqProcess, ToolServer } from '../support/index.ts';

const run = promisify(execFile);
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const readPage = (page) => readFileSync(page, 'utf8');
const getProse = (page) => readPage(page).replace(/^```.*?^```/gms, '');
const getCodeBlocks = (page, language) =>
  [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);
const getAnchors = (page) =>
  [...getProse(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

let dir;
const started = [];

beforeAll(() => {
  // Inside the package, so that an example's `steerq/client` resolves.
  mkdirSync('.data', { recursive: true });
  dir = resolve(mkdtempSync('.data/docs-'));
});

afterEach(async () => {
  for (const stop of started.splice(0).reverse()) await stop();
});

afterAll(() => rmSync(dir, { recursive: true, maxRetries: 5 }));

function saveFile(name, text) {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

function startService(args, env) {
  const steerq = new SteerqProcess(['serve', '--port', '0', ...args], { STEERQ_DATA_DIR: dir, ...env });
  started.push(() => steerq.terminate());
  return steerq.waitUntilListening();
}

test('every link leads to a file and a heading', () => {
  const broken = PAGES.flatMap((page) =>
    [...getProse(page).matchAll(/]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !getAnchors(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README's table has every page", () => {
  expect(PAGES.filter((page) => page !== 'README.md' && !readPage('README.md').includes(`(${page})`))).toEqual([]);
});

test.each(PAGES.flatMap((page) => getCodeBlocks(page, 'json5').map((code, index) => [page, index + 1, code])))(
  '%s: configuration %i loads',
  (_, __, code) => {
    const getValue = (name) => {
      if (name.endsWith('URL')) return 'http://127.0.0.1:1/v1';
      return name.includes('WEBHOOK') ? `whsec_${'a'.repeat(32)}` : `123456:${name.padEnd(40, 'x')}`;
    };
    const env = Object.fromEntries([...code.matchAll(/\$\{(\w+)}/g)].map(([, name]) => [name, getValue(name)]));
    expect(() => loadConfig({ file: saveFile('example.json5', code), env })).not.toThrow();
  },
);

test("the README's two requests are answered together, and the client's first example runs", async () => {
  const { url } = await startService([]);
  const replaceBaseUrl = (code) => code.replaceAll('http://127.0.0.1:4100', url);

  const requests = getCodeBlocks('README.md', 'sh').find((code) => code.startsWith('curl'));
  const { stdout } = await run('sh', ['-ec', replaceBaseUrl(requests)]);
  expect(stdout).toMatch(/"status":"answered".*Book a table for four.*Make it six/s);

  const example = await run(process.execPath, [
    saveFile('client.mjs', replaceBaseUrl(getCodeBlocks('docs/client.md', 'js')[0])),
  ]);
  expect(example.stdout).toMatch(/^answered .*Where is order 17\?/s);
});

test("the README's configuration and tool work, and a second worker takes over from a killed one", async () => {
  const model = new ModelServer();
  await model.start();
  started.push(() => model.stop());
  saveFile('tools.mjs', getCodeBlocks('README.md', 'js')[0]);
  const config = [
    '--config',
    saveFile('steerq.json5', getCodeBlocks('README.md', 'json5')[0].replace(/.*\/\/ optional\n/, '')),
  ];
  const env = { MODEL_URL: model.baseUrl, MODEL_KEY: 'example' };

  const { url } = await startService([...config, '--role', 'api'], env);
  const addWorker = () =>
    startService([...config, '--role', 'worker'], {
      ...env,
      STEERQ_REDIS_URL: readPage(join(dir, 'redis/url')).trim(),
    });
  const doomed = await addWorker();
  const key = createSessionKey();
  const session = new Session(key, {
    api: new ApiClient(() => [url]),
    model: model.getQueue(key),
    tools: new ToolServer().getQueue(key),
  });

  const message = await session.send('Where is order 17?');
  (await session.model.takeNext()).callTools({ name: 'find_order', args: { number: '17' } });
  await session.model.takeNext();
  await addWorker();
  await doomed.kill();

  const resumed = await session.model.takeNext();
  expect(resumed.results).toEqual(['{"number":"17","status":"shipped"}']);
  resumed.sendReply('It has shipped.');
  expect((await session.waitForFinalStatus(message)).reply).toEqual({ text: 'It has shipped.' });
});

test("the background page's example reports back while the user chats on", async () => {
  const model = new ModelServer();
  await model.start();
  started.push(() => model.stop());
  const [tools, program] = getCodeBlocks('docs/background.md', 'js');
  saveFile('tools.mjs', tools);
  const configFile = saveFile('steerq.json5', getCodeBlocks('docs/background.md', 'json5')[0]);
  const { url } = await startService(['--config', configFile], { MODEL_URL: model.baseUrl, MODEL_KEY: 'example' });
  const key = createSessionKey();
  model.getQueue(key).setHandler((request) => {
    if (request.newTexts.includes('Build the sales report now.')) request.callTools('build_report');
    else request.sendReply([...request.results, ...request.newTexts].join());
  });

  const { stdout } = await run(process.execPath, [
    saveFile('background.mjs', program.replace('http://127.0.0.1:4100', url).replaceAll("'shop'", `'${key}'`)),
  ]);

  expect(stdout).toMatch(/^Started task.*Meanwhile, what happened.*{"orderCount":42}\n$/s);
});
