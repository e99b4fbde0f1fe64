import { spawn, type ChildProcessWithoutNullStreams, type SpawnOptionsWithoutStdio } from 'node:child_process';
import { waitUntil } from './wait-until.ts';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A child process. Neither it nor its own children outlive this process, however this one ends. */
export class TestProcess {
  /** Everything that it has written to stdout and stderr. */
  output = '';
  exit: Exit | undefined;
  readonly child: ChildProcessWithoutNullStreams;

  constructor(command: string, args: string[], options: SpawnOptionsWithoutStdio = {}) {
    this.child = spawn(command, args, { ...options, detached: true });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
    this.child.on('error', (error) => (this.output += error.message));
    this.child.on('close', (code, signal) => (this.exit = { code, signal }));
    this.child.on('spawn', () => {
      // The watchdog's stdin closes when we die, even by SIGKILL, which no exit handler would see.
      const watchdog = spawn('sh', ['-c', 'read _; kill -9 "-$0"', String(this.pid)], {
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
      });
      this.child.on('exit', () => watchdog.stdin.destroy());
    });
  }

  get pid(): number {
    return this.child.pid!;
  }

  /** Rejects with its output if it exits first. */
  waitForOutput(pattern: RegExp): Promise<RegExpExecArray> {
    return waitUntil(
      () => {
        const match = pattern.exec(this.output);
        if (!match && this.exit) throw new Error(`${this.child.spawnargs.join(' ')} exited:\n${this.output}`);
        return match;
      },
      { description: `${this.child.spawnargs.join(' ')} to print ${pattern}`, timeoutMs: 40_000 },
    );
  }

  waitForExit(): Promise<Exit> {
    return waitUntil(() => this.exit, { description: `${this.child.spawnargs.join(' ')} to exit`, timeoutMs: 40_000 });
  }

  terminate(): Promise<Exit> {
    this.child.kill('SIGTERM');
    return this.waitForExit();
  }

  kill(): Promise<Exit> {
    this.child.kill('SIGKILL');
    return this.waitForExit();
  }

  suspendProcess(): void {
    this.child.kill('SIGSTOP');
  }

  resumeProcess(): void {
    this.child.kill('SIGCONT');
  }
}

export function isProcessAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
