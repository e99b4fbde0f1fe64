import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { StartError } from '#libs/common';
import { loadConfig } from './load-config.js';

const directory = mkdtempSync(join(tmpdir(), 'steerq-config-'));
const file = join(directory, 'steerq.json5');
afterAll(() => rmSync(directory, { recursive: true }));

const MODEL_ENV = {
  STEERQ_MODEL_BASE_URL: 'http://127.0.0.1:8000/v1',
  STEERQ_MODEL_NAME: 'my-model',
  STEERQ_MODEL_API_KEY: 'sk-secret',
};

function loadContent(content, env = {}) {
  writeFileSync(file, content);
  return loadConfig({ file, env });
}

function getErrorMessage(action) {
  try {
    action();
  } catch (error) {
    if (!(error instanceof StartError)) throw error;
    return error.message.replaceAll(file, 'FILE');
  }
  throw new Error('The configuration was accepted');
}

describe('reading', () => {
  test.each([
    ['JSON', '{"instructions": "Grüße"}'],
    ['a BOM and CRLF', '\uFEFF{\r\n"instructions": "Grüße"\r\n}\r\n'],
    ['comments and trailing commas', "// mine\n{ /* here */ instructions: 'Grüße', }"],
  ])('takes %s', (_, text) => {
    expect(loadContent(text).instructions).toBe('Grüße');
  });

  test('an empty object gives the defaults', () => {
    const { model, tools } = loadContent('{}');
    expect({ model, tools }).toEqual({
      model: undefined,
      tools: {
        mcp: {},
        timeoutMs: 120_000,
        taskTimeoutMs: 3_600_000,
        builtin: [],
        approval: [],
        approvalTimeoutMs: 3_600_000,
      },
    });
  });

  test('tools.module is relative to the file', () => {
    writeFileSync(file, '{ tools: { module: "./my/tools.mjs" } }');
    expect(loadConfig({ file: relative('.', file), env: {} }).tools.module).toBe(join(directory, 'my/tools.mjs'));
  });

  test('./steerq.json5 is the default file', () => {
    writeFileSync(file, '{ instructions: "found" }');
    const cwd = process.cwd();
    process.chdir(directory);
    try {
      expect(loadConfig({ env: {} }).instructions).toBe('found');
    } finally {
      process.chdir(cwd);
    }
  });

  test("OpenClaw's blocks load unchanged", () => {
    const { queue, inbound } = loadContent(`{ messages: {
      queue: { mode: "collect", debounceMs: 1000, cap: 20, drop: "summarize",
               byChannel: { Discord: "Follow-Up" }, debounceMsByChannel: { slack: 1500 } },
      inbound: { debounceMs: 2000, byChannel: { whatsapp: 5000 } },
    } }`).messages;
    expect([queue.mode, queue.debounceMs, queue.cap, queue.drop]).toEqual(['collect', 1000, 20, 'summarize']);
    expect([queue.byChannel('discord'), queue.debounceMsByChannel('slack')]).toEqual(['followup', 1500]);
    expect([inbound.debounceMs, inbound.byChannel('whatsapp')]).toEqual([2000, 5000]);
  });
});

describe('the environment', () => {
  test('fills references once, and leaves escaped ones', () => {
    const config = loadContent('{ instructions: "${A}-${B} $${A} $5" }', { A: '${B}', B: '$& "q"' });
    expect(config.instructions).toBe('${B}-$& "q" ${A} $5');
  });

  test.each([{}, { MY_KEY: ' ' }])('an unset or blank variable is named with its key: %j', (env) => {
    expect(getErrorMessage(() => loadContent('{ model: { apiKey: "${MY_KEY}" } }', env))).toBe(
      'Bad configuration: model.apiKey uses the environment variable MY_KEY, which is not set.',
    );
  });

  test('fills a number where one is expected, and only there', () => {
    const config = loadContent('{ instructions: "${N}", limits: { turns: "${N}" } }', { N: '25' });
    expect([config.instructions, config.limits.turns]).toEqual(['25', 25]);
  });

  test('is enough for a model', () => {
    expect(loadConfig({ env: MODEL_ENV }).model).toEqual({
      provider: 'openai-compatible',
      baseUrl: 'http://127.0.0.1:8000/v1',
      name: 'my-model',
      apiKey: 'sk-secret',
      retryTimeoutMs: 3_600_000,
      idleTimeoutMs: 120_000,
    });
  });

  test('fills only the model keys that the file omits', () => {
    const { name, apiKey } = loadContent('{ model: { name: "mine" } }', MODEL_ENV).model;
    expect({ name, apiKey }).toEqual({ name: 'mine', apiKey: 'sk-secret' });
  });

  test('an incomplete model names the missing variable', () => {
    expect(getErrorMessage(() => loadConfig({ env: { ...MODEL_ENV, STEERQ_MODEL_NAME: '' } }))).toBe(
      'Bad configuration in the environment:\n  model.name (or STEERQ_MODEL_NAME): is missing',
    );
  });
});

describe('errors', () => {
  test.each([
    ['{ mesages: {} }', 'mesages: unknown key; did you mean "messages"?'],
    ['{ tools: { TIMEOUT_MS: 1 } }', 'tools.TIMEOUT_MS: unknown key; did you mean "timeoutMs"?'],
    ['{ messages: { other: 1 } }', 'messages.other: unknown key; the keys here are queue, inbound'],
    ['{ messages: { queue: { cap: 10001 } } }', 'messages.queue.cap: Too big: expected number to be <=10000'],
    [
      '{ messages: { queue: { byChannel: { slack: "later" } } } }',
      'messages.queue.byChannel.slack: Invalid option: expected one of "steer"|"followup"|"collect"|"interrupt"',
    ],
    ['{ limits: { turns: "" } }', 'limits.turns: Invalid input: expected number, received string'],
    ['[]', 'the top level: Invalid input: expected object, received array'],
  ])('%s names its key', (text, line) => {
    expect(getErrorMessage(() => loadContent(text))).toBe(`Bad configuration in FILE:\n  ${line}`);
  });

  test('all are listed at once, with no value shown', () => {
    const text =
      '{ model: { baseUrl: "ftp://me:sk-secret@host", name: "m", apiKey: "sk-\\nsecret", apikey: "sk-secret" } }';
    expect(getErrorMessage(() => loadContent(text)).split('\n')).toEqual([
      'Bad configuration in FILE:',
      '  model.baseUrl (or STEERQ_MODEL_BASE_URL): expected an http:// or https:// URL',
      '  model.apiKey (or STEERQ_MODEL_API_KEY): expected printable ASCII on one line',
      '  model.apikey: unknown key; did you mean "apiKey"?',
    ]);
  });

  test.each([
    "{ tools: { approval: ['refund'] },\n  tools: { module: 'a.mjs' } }",
    '{ "tools": {}, // tools: {\r\n  \'too\\u006cs\' /* } */ : {} }',
    '{ agents: { a: { tools: {},\n  tools: {} } } }',
  ])('a key that is written twice is not left to overwrite the first, in %j', (text) => {
    expect(getErrorMessage(() => loadContent(text))).toBe(
      'FILE has the key "tools" twice in one object: see line 2. Merge the two.',
    );
  });

  test('the same key in two objects, or in a text or a comment, is not a duplicate', () => {
    const text = `{ instructions: 'tools: \\' { tools: //', /* tools: */ messages: { queue: { debounceMs: 1 },
      inbound: { debounceMs: 2 } }, channels: { telegram: [{ token: '1:a', account: 'a' }, { token: '1:b' }] }, tools: {} }`;
    expect(loadContent(text).instructions).toBe("tools: ' { tools: //");
  });

  test('a syntax error gives its line and column', () => {
    expect(getErrorMessage(() => loadContent('{\n  apiKey: sk-secret }'))).toBe(
      'FILE is not valid JSON5: see line 2, column 11.',
    );
  });

  test.each([
    ['missing', () => loadConfig({ file: join(directory, 'none'), env: {} }), /^Cannot read .*none: ENOENT/],
    ['not UTF-8', () => loadContent(Buffer.from('{ instructions: "é" }', 'latin1')), /not valid for encoding utf-8$/],
    ['empty', () => loadContent('\n'), /^FILE is empty\./],
    ['huge', () => loadContent(' '.repeat(5 * 2 ** 20)), /larger than 4 MiB$/],
    ['deep', () => loadContent('['.repeat(50_000) + ']'.repeat(50_000)), /nested more than 32 levels deep\.$/],
  ])('a file that is %s is refused', (_, action, message) => {
    expect(getErrorMessage(action)).toMatch(message);
  });
});
