import { jest } from '@jest/globals';
import { ConnectionPool } from './connection-pool.js';

const IDLE_TIMEOUT_MS = 1000;

class FakeConnection {
  state: 'open' | 'closing' = 'open';
  readonly closed = Promise.withResolvers<void>();

  close(): Promise<void> {
    this.state = 'closing';
    return this.closed.promise;
  }
}

interface Call {
  connection?: FakeConnection;
  error?: Error;
  finishCall(): Promise<void>;
}

const flushPromises = (): Promise<void> => jest.advanceTimersByTimeAsync(0);

let pool: ConnectionPool<FakeConnection>;
beforeEach(() => {
  jest.useFakeTimers();
  pool = new ConnectionPool('s', { maxConnections: 2, idleTimeoutMs: IDLE_TIMEOUT_MS }, () => new FakeConnection());
});
afterEach(() => jest.useRealTimers());

async function startCall(sessionKey: string, historyId = 'h', signal = new AbortController().signal): Promise<Call> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const call: Call = {
    finishCall() {
      resolve();
      return flushPromises();
    },
  };
  pool
    .useConnection({ sessionKey, historyId, signal }, (connection) => {
      call.connection = connection;
      return promise;
    })
    .catch((error: Error) => (call.error = error));
  await flushPromises();
  return call;
}

async function completeCall(sessionKey: string, historyId?: string): Promise<FakeConnection> {
  const call = await startCall(sessionKey, historyId);
  await call.finishCall();
  return call.connection!;
}

function finishClose(connection: FakeConnection): Promise<void> {
  connection.closed.resolve();
  return flushPromises();
}

test('a history keeps its connection, and another session with the same history id gets its own', async () => {
  const [a, b] = [await completeCall('a'), await completeCall('b')];

  expect(await completeCall('a')).toBe(a);
  expect(b).not.toBe(a);
});

test("a session's new history closes the connection of its old one", async () => {
  const [oldConnection, newConnection] = [await completeCall('a', 'old'), await completeCall('a', 'new')];

  expect([oldConnection.state, newConnection.state]).toEqual(['closing', 'open']);
});

test('the idle timeout starts when the last concurrent call ends', async () => {
  await completeCall('a');
  const [first, second] = [await startCall('a'), await startCall('a')];
  await first.finishCall();
  await jest.advanceTimersByTimeAsync(2 * IDLE_TIMEOUT_MS);
  await second.finishCall();
  await jest.advanceTimersByTimeAsync(IDLE_TIMEOUT_MS - 1);
  expect(second.connection!.state).toBe('open');

  await jest.advanceTimersByTimeAsync(1);
  expect([second.connection!.state, (await completeCall('a')).state]).toEqual(['closing', 'open']);
});

test('a full pool closes only the least recently used connection, before it opens another', async () => {
  const [a, b] = [await completeCall('a'), await completeCall('b')];
  await completeCall('a');
  const calls = [await startCall('c'), await startCall('c')];
  expect([a.state, b.state, calls[0].connection]).toEqual(['open', 'closing', undefined]);

  await finishClose(b);
  expect([a.state, calls[0].connection!.state]).toEqual(['open', 'open']);
  expect(calls[1].connection).toBe(calls[0].connection);
});

test('while all connections are busy, other sessions wait in order, and an owner does not', async () => {
  const [a, b, c, d] = [await startCall('a'), await startCall('b'), await startCall('c'), await startCall('d')];
  expect([a.connection!.state, b.connection!.state, c.connection]).toEqual(['open', 'open', undefined]);
  expect(await completeCall('b')).toBe(b.connection);

  await a.finishCall();
  await finishClose(a.connection!);
  expect([a.connection!.state, c.connection!.state, d.connection]).toEqual(['closing', 'open', undefined]);
});

test('an aborted call stops waiting, and evicts nothing', async () => {
  const controller = new AbortController();
  const [a] = [await startCall('a'), await startCall('b')];
  const waitingCall = await startCall('c', 'h', controller.signal);
  controller.abort(new Error('Stopped'));
  await a.finishCall();

  expect([waitingCall.error!.message, a.connection!.state]).toEqual(['Stopped', 'open']);
});

test('a close that fails still frees its slot', async () => {
  const [a] = [await completeCall('a'), await startCall('b')];
  const call = await startCall('c');
  a.closed.reject(new Error('EPERM'));
  await flushPromises();

  expect(call.connection!.state).toBe('open');
});

test('closing the pool closes busy connections, and rejects waiting and later calls', async () => {
  const [a, b, c] = [await startCall('a'), await startCall('b'), await startCall('c')];
  const closed = pool.close();
  await Promise.all([finishClose(a.connection!), finishClose(b.connection!), closed]);

  expect([a.connection!.state, b.connection!.state]).toEqual(['closing', 'closing']);
  expect([c.error!.message, (await startCall('a')).error!.message]).toEqual(
    Array(2).fill('The worker is shutting down.'),
  );
});
