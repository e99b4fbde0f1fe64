import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { StartError, type ProcessRole } from '#libs/common';

/** A child process that runs the demo's server in one role. */
export class ServerProcess {
  readonly url: Promise<string>;
  private readonly child: ChildProcess;
  private readonly exitPromise: Promise<unknown>;

  /** If `modelUrl` is set, the process uses the Codex runtime. */
  constructor(role: ProcessRole, redisUrl: string, directory: string, modelUrl?: string) {
    // Detached, so that Ctrl-C reaches only the demo, which then ends its processes in order.
    this.child = fork(new URL('./server-main.js', import.meta.url), [role], {
      cwd: directory,
      env: { STEERQ_REDIS_URL: redisUrl, DEMO_MODEL_URL: modelUrl, PATH: process.env.PATH, TMPDIR: directory },
      detached: true,
      silent: true,
    });
    let output = '';
    for (const stream of [this.child.stdout!, this.child.stderr!]) {
      stream.setEncoding('utf8').on('data', (text: string) => (output += text));
    }
    this.exitPromise = once(this.child, 'close');
    this.url = Promise.race([
      once(this.child, 'message').then(([url]) => url as string),
      this.exitPromise.then(() =>
        Promise.reject(new StartError(`The demo's ${role} process did not start:\n${output}`)),
      ),
    ]);
  }

  /** Uses SIGKILL: the demo's data is about to be deleted, so no run needs to be released. */
  async killProcess(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exitPromise;
  }
}
