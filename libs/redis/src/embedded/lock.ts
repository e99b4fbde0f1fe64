// A lock that the kernel frees when its last holder dies, so a crash, a reboot or a reused pid leaves nothing stale.
// Node has no flock. Instead each contender holds a FIFO of its own open, and acquires the lock if no other FIFO is open.
import { randomUUID } from 'node:crypto';
import { closeSync, constants, mkdirSync, openSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runCommand } from './run-command.js';

export interface Lock extends Disposable {
  /** A child process that inherits it holds the lock too. */
  fd: number;
  release(): void;
}

/** Resolves to `undefined` if another process still holds the lock after `timeoutMs`. */
export async function acquireLock(directory: string, timeoutMs: number): Promise<Lock | undefined> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const lock = await tryAcquireLock(directory);
    if (lock || Date.now() >= deadline) return lock;
    // Two contenders can both back off, so the retry has jitter.
    await sleep(20 + Math.random() * 100);
  }
}

async function tryAcquireLock(directory: string): Promise<Lock | undefined> {
  const ownPath = join(directory, randomUUID());
  await runCommand('mkfifo', [ownPath]);
  const fd = openFifo(ownPath, constants.O_RDONLY);
  if (fd === undefined) return undefined;
  const release = (): void => {
    rmSync(ownPath, { force: true });
    closeSync(fd);
  };

  const fifoPaths = readdirSync(directory).map((name) => join(directory, name));
  const heldPaths = fifoPaths.filter(isHeld);
  if (heldPaths.length !== 1 || heldPaths[0] !== ownPath) {
    release();
    return undefined;
  }
  for (const fifoPath of fifoPaths) if (fifoPath !== ownPath) rmSync(fifoPath, { force: true });
  return { fd, release, [Symbol.dispose]: release };
}

function isHeld(fifoPath: string): boolean {
  const fd = openFifo(fifoPath, constants.O_WRONLY);
  if (fd !== undefined) closeSync(fd);
  return fd !== undefined;
}

/** Returns `undefined` for a FIFO that was removed, or that is opened for writing while it has no reader. */
function openFifo(path: string, accessMode: number): number | undefined {
  try {
    return openSync(path, accessMode | constants.O_NONBLOCK);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENXIO') return undefined;
    throw error;
  }
}
