import { RedisServer } from './index.ts';
import { openEventStore } from './open-event-store.ts';

/** An event log on a Redis of its own, for the enclosing file. It is open by the time the tests run. */
export function useEventStore() {
  const opened = {} as Awaited<ReturnType<typeof openEventStore>>;
  let server: RedisServer;
  beforeAll(async () => {
    server = await RedisServer.start();
    Object.assign(opened, await openEventStore(server.url));
  });
  afterAll(async () => {
    await opened.close();
    await server.stop();
  });
  return opened;
}
