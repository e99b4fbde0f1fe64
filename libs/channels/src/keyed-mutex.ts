const ignoreResult = (): void => {};

/** Runs the tasks of one key in order, and the tasks of different keys concurrently. */
export class KeyedMutex {
  /** For each locked key, resolves when its last queued task has settled. */
  private readonly tails = new Map<string, Promise<void>>();

  isLocked(key: string): boolean {
    return this.tails.has(key);
  }

  runExclusive<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const result = (this.tails.get(key) ?? Promise.resolve()).then(task);
    const tail = result.then(ignoreResult, ignoreResult).then(() => {
      if (this.tails.get(key) === tail) this.tails.delete(key);
    });
    this.tails.set(key, tail);
    return result;
  }
}
