// No container runs here: the Compose file's commands and health checks run as processes, each on a port of its own.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Client } from '#libs/client';
import { describeWithConda, installFromCondaForge, useProgram } from '../support/external-programs.ts';
import { ANN, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';
import { listenOnLoopback, TestProcess, findStablePort, waitUntil } from '../support/index.ts';

const run = promisify(execFile);
const SECRETS = { STEERQ_TOKEN: 'token-of-the-compose-test', STEERQ_REDIS_PASSWORD: 'password-of-the-compose-test' };
const readDockerfileInstruction = (instruction: RegExp): string[] =>
  JSON.parse(instruction.exec(readFileSync('Dockerfile', 'utf8'))![1]);

describeWithConda('docker-compose.yml', () => {
  const compose = useProgram(() => installFromCondaForge('docker-compose'));
  const redis = useProgram(() => installFromCondaForge('redis-server'));
  const programs: TestProcess[] = [];
  const platforms = [new FakeTelegram({ webhook: true }), new FakeSlack()];
  let dir: string;

  beforeAll(async () => void (dir = await mkdtemp(join(tmpdir(), 'steerq-compose-'))));
  afterAll(async () => {
    await Promise.all(programs.map((program) => program.kill()));
    await Promise.all(platforms.filter(({ url }) => url).map((platform) => platform.stop()));
    await rm(dir, { recursive: true });
  });

  async function readServices(env: object) {
    const args = [
      '-f',
      'docker-compose.yml',
      '--project-directory',
      dir,
      '--profile',
      'channels',
      'config',
      '--format',
      'json',
    ];
    const { stdout } = await run(compose.path, args, { env: { HOME: dir, OTEL_SDK_DISABLED: 'true', ...env } });
    return JSON.parse(stdout).services;
  }

  async function startContainerCommand(
    [command, ...args]: string[],
    [check, ...checkArgs]: string[],
    environment: object,
  ) {
    const PATH = [dirname(process.execPath), dirname(redis.path)].join(':');
    const options = { cwd: dir, env: { PATH, ...environment } };
    const program = new TestProcess(command, args, options);
    programs.push(program);
    const isHealthy = () => run(check, checkArgs, options).then(Boolean, () => false);
    await waitUntil(async () => program.exit ?? (await isHealthy()), { timeoutMs: 40_000 });
    expect(program.exit && program.output).toBeUndefined();
    return program;
  }

  it.each(Object.keys(SECRETS))('is refused without %s', async (name) => {
    await expect(readServices({ ...SECRETS, [name]: '' })).rejects.toThrow(
      `required variable ${name} is missing a value`,
    );
  });

  it('starts services that pass their health checks, and answer messages over HTTP, Telegram and Slack', async () => {
    const delivered: unknown[] = [];
    const receiver = createServer(
      (request, response) => void json(request).then((body) => delivered.push(body) && response.end()),
    );
    const webhook = {
      url: `http://127.0.0.1:${await listenOnLoopback(receiver.unref())}`,
      secret: `whsec_${'A'.repeat(32)}`,
    };
    await Promise.all(platforms.map((platform) => platform.start()));
    const bots = Object.fromEntries(platforms.map(({ channel, config }) => [channel, { ...config, allowFrom: [ANN] }]));
    await writeFile(join(dir, 'steerq.json5'), JSON.stringify({ channels: { webhook, ...bots } }));
    const { redis: store, api, worker, channels } = await readServices(SECRETS);

    const redisPort = String(await findStablePort());
    const [, cli, ...ping] = store.healthcheck.test;
    await startContainerCommand(
      [...store.command, '--bind', '127.0.0.1', '--port', redisPort],
      [cli, '-p', redisPort, ...ping],
      store.environment,
    );

    const startService = async ({ command, environment }) => {
      const port = String(await findStablePort());
      const entry = readDockerfileInstruction(/^ENTRYPOINT (.*)/m).map((word) => word.replace('/app', process.cwd()));
      const check = readDockerfileInstruction(/^ +CMD (.*)/m).map((word) => word.replace('4100', port));
      const STEERQ_REDIS_URL = environment.STEERQ_REDIS_URL.replace('@redis:6379', `@127.0.0.1:${redisPort}`);
      const args = [...entry, ...command, '--host', '127.0.0.1', '--port', port];
      return {
        url: `http://127.0.0.1:${port}`,
        program: await startContainerCommand(args, check, { ...environment, STEERQ_REDIS_URL }),
      };
    };
    const started = await Promise.all([api, channels, ...Array(worker.deploy.replicas).fill(worker)].map(startService));
    const { url } = started[0];

    expect((await fetch(`${url}/v1/sessions`)).status).toBe(401);
    const session = new Client({ url, token: SECRETS.STEERQ_TOKEN }).session('compose');
    const { reply } = await session.ask({ text: 'Hello', route: { channel: 'webhook' } });
    await waitUntil(() => delivered.length > 0);
    expect(JSON.stringify(delivered)).toContain(JSON.stringify(reply!.text));

    // As the documented proxy does, posts to the service that publishes the port of `/channels/`.
    const [, port] = /location \/channels\/ .*:(\d+);/.exec(readFileSync('docs/deploying.md', 'utf8'))!;
    expect(channels.ports).toMatchObject([{ published: port, target: 4100 }]);
    for (const platform of platforms) {
      platform.getTargetUrl = () => started[1].url;
      await waitUntil(() => platform.isConnected);
      const chat = platform.createChat();
      chat.sendMessage('Hello');
      await chat.waitForMessages(1);
    }
    receiver.close().closeAllConnections();
    for (const { program } of started) expect(await program.terminate()).toEqual({ code: 0, signal: null });
  });
});
