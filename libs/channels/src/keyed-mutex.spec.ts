import { setImmediate } from 'node:timers/promises';
import { KeyedMutex } from './keyed-mutex.js';

test('runs the tasks of one key in order, and does not block another key', async () => {
  const mutex = new KeyedMutex();
  const firstTask = Promise.withResolvers<void>();
  const completed: string[] = [];
  const results = [
    mutex.runExclusive('a', () => firstTask.promise.then(() => completed.push('a1'))),
    mutex.runExclusive('a', async () => completed.push('a2')),
  ];
  await mutex.runExclusive('b', async () => completed.push('b1'));
  expect([completed, mutex.isLocked('a')]).toEqual([['b1'], true]);

  firstTask.resolve();
  await Promise.all(results);
  expect(completed).toEqual(['b1', 'a1', 'a2']);
});

test('a task that rejects releases its key', async () => {
  const mutex = new KeyedMutex();
  const failed = mutex.runExclusive('a', () => Promise.reject(new Error('task failed')));
  const next = mutex.runExclusive('a', async () => 'result');
  await expect(failed).rejects.toThrow('task failed');
  expect(await next).toBe('result');
  await setImmediate();
  expect(mutex.isLocked('a')).toBe(false);
});
