import { join } from 'node:path';
import { Cluster, ResponsesServer } from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/fake-webhook-endpoint.ts';
import { TENANT_CONCURRENCY, TENANTS, TOOLS } from './records.ts';

const CHAOS_TOOLS = join(import.meta.dirname, '../fixtures/chaos-tools.mjs');
const COMPILE_CACHE = join(import.meta.dirname, '../../node_modules/.cache/chaos');

export interface Deployment {
  cluster: Cluster;
  codexModel: ResponsesServer;
  webhook: FakeWebhookEndpoint;
}

/** Queueing, leases and every other timer are at their defaults. `root` is another build to run. */
export async function startDeployment(cleanup: AsyncDisposableStack, root?: string): Promise<Deployment> {
  const codexModel = cleanup.adopt(await new ResponsesServer().start(), (server) => server.stop());
  const webhook = cleanup.adopt(await new FakeWebhookEndpoint().start(), (endpoint) => endpoint.stop());
  const tools = { module: CHAOS_TOOLS, approval: [TOOLS.needsApproval], approvalTimeoutMs: 3000 };
  const codex = { runtime: { kind: 'codex' }, model: { baseUrl: codexModel.baseUrl, name: 'gated' }, tools } as const;
  const tenants = { [TENANTS.weighted]: { weight: 3 }, [TENANTS.limited]: { concurrency: TENANT_CONCURRENCY } };
  const cluster = new Cluster({
    root,
    apis: 2,
    workers: 3,
    proxied: true,
    // A full run starts about eighty processes.
    env: root ? {} : { NODE_COMPILE_CACHE: COMPILE_CACHE },
    config: {
      model: { contextTokens: 1500 },
      tools,
      tenants,
      agents: { codex },
      channels: { webhook: webhook.config },
    },
  });
  cleanup.defer(() => cluster.redis && cluster.stop());
  await cluster.start();
  await Promise.all([cluster.startProcess('channels'), cluster.startProcess('channels')]);
  return { cluster, codexModel, webhook };
}
