import { copyFileSync, existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { findStablePort, waitUntil, type RedisServer } from '../support/index.ts';
import { resolvePath, type Bench } from './bench.ts';
import { postAndWait, requestJson } from './http.ts';

export interface BenchmarkTarget {
  /** Resolves with the reply. */
  sendMessage: (session: string, text: string) => Promise<string>;
  /** The ids of all the target's processes, including its database. */
  pids: number[];
  redis?: RedisServer;
}

export type StartTarget = (bench: Bench, model: string) => Promise<BenchmarkTarget>;

const RESTATE_BINARY = resolvePath(
  `peers/node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
);
export const hasPeers = existsSync(RESTATE_BINARY) && existsSync(resolvePath('peers/node_modules/workerd'));

const isRequestSuccessful = (url: string, json?: object) =>
  requestJson(url, json).then(
    () => true,
    () => false,
  );

export const startSteerq: StartTarget = async (bench, model) => {
  const redis = await bench.startRedis();
  const { url, pid } = await bench.startSteerq({ redis, model });
  return { sendMessage: (session, text) => postAndWait(url, session, { text }), pids: [redis.process.pid, pid], redis };
};

export const startSplitSteerq: StartTarget = async (bench, model) => {
  const redis = await bench.startRedis();
  const [api, worker] = await Promise.all([
    bench.startSteerq({ redis, model, role: 'api' }),
    bench.startSteerq({ redis, model, role: 'worker' }),
  ]);
  return {
    sendMessage: (session, text) => postAndWait(api.url, session, { text }),
    pids: [redis.process.pid, api.pid, worker.pid],
    redis,
  };
};

export const startBullmq: StartTarget = async (bench, model) => {
  const redis = await bench.startRedis();
  const { url, pid } = await bench.startServer('peers/bullmq-service.mjs', { MODEL: model, REDIS: redis.url });
  const sendMessage = async (session: string, text: string) => (await requestJson(`${url}/${session}`, { text })).reply;
  return { sendMessage, pids: [redis.process.pid, pid] };
};

export const startRestate: StartTarget = async (bench, model) => {
  const [admin, ingress] = [`127.0.0.1:${await findStablePort()}`, `127.0.0.1:${await findStablePort()}`];
  const network = ['--listen-mode=tcp', '--bind-ip=127.0.0.1', '--advertised-host=127.0.0.1'];
  const server = bench.startProcess(
    RESTATE_BINARY,
    [`--base-dir=${bench.createTempDirectory()}`, `--bind-port=${await findStablePort()}`, ...network],
    {
      RESTATE_ADMIN__BIND_ADDRESS: admin,
      RESTATE_INGRESS__BIND_ADDRESS: ingress,
      RESTATE_ADMIN__DISABLE_WEB_UI: 'true',
      RESTATE_LOG_FILTER: 'warn',
    },
  );
  const service = await bench.startServer('peers/restate-service.mjs', { MODEL: model, RESTATE_LOGGING: 'WARN' });
  await waitUntil(() => isRequestSuccessful(`http://${admin}/deployments`, { uri: service.url }));
  await waitUntil(() => isRequestSuccessful(`http://${ingress}/restate/health`));

  const sendMessage = async (session: string, text: string) =>
    (await requestJson(`http://${ingress}/chat/${session}/message`, { text })).reply;
  return { sendMessage, pids: [server.pid, service.pid] };
};

export const startWorkerd: StartTarget = async (bench, model) => {
  const directory = bench.createTempDirectory();
  const { BENCH_WORKLOAD = 'minimal' } = process.env;
  buildSync({
    entryPoints: [resolvePath('peers/workerd-service.mjs')],
    outfile: join(directory, 'service.mjs'),
    bundle: true,
    format: 'esm',
    external: ['cloudflare:*', 'node:*'],
    define: {
      'process.env.MODEL': JSON.stringify(model),
      'process.env.BENCH_WORKLOAD': JSON.stringify(BENCH_WORKLOAD),
    },
  });
  copyFileSync(resolvePath('peers/workerd.capnp'), join(directory, 'workerd.capnp'));
  const address = `127.0.0.1:${await findStablePort()}`;
  const { pid } = bench.startProcess(createRequire(resolvePath('peers/'))('workerd').default, [
    'serve',
    join(directory, 'workerd.capnp'),
    `--socket-addr=http=${address}`,
    `--external-addr=model=${new URL(model).host}`,
    `--directory-path=storage=${directory}`,
  ]);
  await waitUntil(() => isRequestSuccessful(`http://${address}`));
  const sendMessage = async (session: string, text: string) =>
    (await requestJson(`http://${address}/${session}`, { text })).reply;
  return { sendMessage, pids: [pid] };
};
