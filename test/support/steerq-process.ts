import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { TestProcess } from './test-process.ts';
import type { TcpProxy } from './tcp-proxy.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const MAIN = 'dist/apps/cli/src/main.js';

export type Role = 'all' | 'api' | 'worker' | 'channels';

/** The built `steerq` command. It sees neither the caller's STEERQ_ variables nor a steerq.json5 in the checkout. */
export class SteerqProcess extends TestProcess {
  /** Set by `listening`. */
  url = '';
  /** Its own link to Redis, in a cluster started with `proxied`. */
  redisProxy!: TcpProxy;

  constructor(args: string[], env: NodeJS.ProcessEnv = {}, root = ROOT) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('STEERQ_'));
    super(process.execPath, [join(root, MAIN), ...args], {
      cwd: join(ROOT, 'test'),
      env: { ...Object.fromEntries(inherited), ...env },
    });
  }

  async waitUntilListening(): Promise<this> {
    this.url = (await this.waitForOutput(/steerq \w+ listening on (http:\/\/\S+)\s/))[1]!;
    return this;
  }

  /** Whether `/readyz` answers 200. */
  async isReady(): Promise<boolean> {
    const response = await fetch(`${this.url}/readyz`).catch(() => undefined);
    await response?.arrayBuffer();
    return response?.status === 200;
  }
}
