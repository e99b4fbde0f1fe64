import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '#libs/client';
import { readManifest, resolvePackagePath } from '#libs/common';
import { createConfigJsonSchema } from '#libs/config';
import { replyWithEcho, ModelServer, createSessionKey } from '../support/index.ts';
import { defineInstallationTests } from './package/installation-tests.ts';
import {
  createWorkspace,
  INSTALL_TIMEOUT_MS,
  OK,
  packTarball,
  readJson,
  runCommand,
  useProject,
} from './package/project.ts';

const project = useProject(packTarball);

describe('installed from a tarball', () => {
  defineInstallationTests(project);
});

test(
  'resolves beside the latest release of a provider package',
  async () => {
    const command = ['npm', 'install', '--dry-run', '@ai-sdk/openai@4'];

    expect(await runCommand(project, command)).toMatch(/^add @ai-sdk\/openai 4\./m);
  },
  INSTALL_TIMEOUT_MS,
);

describe('init', () => {
  test('writes a configuration and a tool that work as they are', async () => {
    const { cwd, steerq, serve } = createWorkspace(project);
    expect(await steerq(['init']).waitForExit()).toEqual(OK);
    const [, schema] = /"\$schema": "(.*)"/.exec(readFileSync(join(cwd, 'steerq.json5'), 'utf8'));
    expect(readJson(join(cwd, schema))).toEqual(createConfigJsonSchema());

    const model = new ModelServer();
    await model.start();
    try {
      const { url } = await serve({ STEERQ_MODEL_BASE_URL: model.baseUrl, STEERQ_MODEL_NAME: 'gated' });
      const key = createSessionKey();
      const asked = new Client({ url }).session(key).ask(`What time is it? ${key}`);
      (await model.getQueue(key).takeNext()).callTools({ name: 'current_time', args: { timeZone: 'Asia/Tokyo' } });
      const request = await model.getQueue(key).takeNext();
      replyWithEcho(request);

      expect(request.results).toEqual([expect.stringMatching(/ \d\d:\d\d:\d\d GMT\+9$/)]);
      expect((await asked).status).toBe('answered');
    } finally {
      await model.stop();
    }
  });

  test.each(['steerq.json5', 'tools.mjs'])('writes nothing where there is a %s', async (name) => {
    const { cwd, steerq } = createWorkspace(project);
    writeFileSync(join(cwd, name), 'mine');

    const init = steerq(['init']);

    expect((await init.waitForExit()).code).toBe(1);
    expect(init.output).toBe(`steerq: Nothing was written: this directory already has ${name}.\n`);
    expect([readdirSync(cwd), readFileSync(join(cwd, name), 'utf8')]).toEqual([[name], 'mine']);
  });
});

describe('an optional package that is missing', () => {
  const formatInstallHint = (...names) =>
    `In ${project}, run:\n  npm install ${names.map((name) => `"${name}@${readManifest().peerDependencies[name]}"`).join(' ')}\n`;
  const otel = ['core', 'resources', 'sdk-trace', 'exporter-trace-otlp-proto'];
  const unreachableUrl = 'http://127.0.0.1:9';

  test.each([
    [
      'a provider',
      { model: { provider: 'anthropic', baseUrl: unreachableUrl, name: 'm' } },
      {},
      `The anthropic provider needs an optional install. ${formatInstallHint('@ai-sdk/anthropic')}`,
    ],
    [
      'Slack',
      { channels: { slack: { botToken: 'b', appToken: 'a', apiRoot: unreachableUrl } } },
      {},
      formatInstallHint('@slack/web-api', '@slack/socket-mode'),
    ],
    [
      'Discord',
      { channels: { discord: { token: 't', apiRoot: unreachableUrl } } },
      {},
      formatInstallHint('@discordjs/core', '@discordjs/rest', '@discordjs/ws'),
    ],
    ['Chat SDK', { channels: { adapters: { module: 'adapters.mjs', teams: {} } } }, {}, formatInstallHint('chat')],
    [
      'Codex',
      { runtime: { kind: 'codex', command: 'no-codex' } },
      {},
      `"no-codex" was not found. In ${project}, run:\n  npm install "@openai/codex@`,
    ],
    [
      'tracing',
      {},
      { OTEL_EXPORTER_OTLP_ENDPOINT: unreachableUrl },
      // prom-client brings the API package.
      formatInstallHint(...otel.map((name) => `@opentelemetry/${name}`)),
    ],
  ])('stops the start with its install command: %s', async (_feature, config, env, expected) => {
    const { cwd, steerq } = createWorkspace(project);
    writeFileSync(join(cwd, 'steerq.json5'), JSON.stringify(config));

    const service = steerq(['serve', '--port', '0'], env);

    expect((await service.waitForExit()).code).toBe(1);
    expect(service.output).toContain(expected);
  });
});

test('the lock file ties no package to a host', () => {
  const urls = Object.values(readJson(resolvePackagePath('package-lock.json')).packages).flatMap(
    (row) => row.resolved ?? [],
  );

  expect(urls).toEqual([]);
});
