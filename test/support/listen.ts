import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Server } from 'node:net';

export async function listenOnLoopback(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** A free port below the ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function findStablePort(): Promise<number> {
  const probe = createServer();
  const port = await listenOnLoopback(probe, randomInt(10_000, 30_000)).catch(() => undefined);
  if (!port) return findStablePort();
  await once(probe.close(), 'close');
  return port;
}
