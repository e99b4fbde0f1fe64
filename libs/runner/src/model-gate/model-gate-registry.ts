import type { ModelEndpoint } from '#libs/agent';
import { runPeriodically } from '#libs/common';
import { ModelGate, type GateHost } from './model-gate.js';
import type { ModelGateRepository } from './model-gate.repository.js';

export interface ModelStatus {
  name: string;
  isOpen: boolean;
  learnedLimit?: number;
}

/** A worker's gates, one for each distinct model and credential of its agents. */
export class ModelGateRegistry implements Disposable {
  private readonly gatesByEndpointId = new Map<string, ModelGate>();
  private readonly polling = new AbortController();

  /** Where agents give one endpoint different limits, the lowest of each applies. */
  constructor(endpoints: ModelEndpoint[], repository: ModelGateRepository, host: GateHost) {
    for (const [id, sameEndpoints] of Map.groupBy(endpoints, (endpoint) => endpoint.id)) {
      const limitEntries = sameEndpoints.flatMap(({ limits }) => Object.entries(limits)).sort(([, a], [, b]) => b - a);
      const endpoint = { ...sameEndpoints[0]!, limits: Object.fromEntries(limitEntries) };
      this.gatesByEndpointId.set(id, new ModelGate(endpoint, repository, host));
    }
  }

  getGate({ id }: ModelEndpoint): ModelGate {
    return this.gatesByEndpointId.get(id)!;
  }

  getModelStatuses(): ModelStatus[] {
    return [...this.gatesByEndpointId.values()].map(({ endpoint, lastReply }) => ({
      name: endpoint.name,
      isOpen: lastReply?.isOpen ?? false,
      learnedLimit: lastReply?.learnedLimit,
    }));
  }

  /** Resolves after the first poll, so that a worker which starts during an outage sends the model nothing. */
  async startPolling(intervalMs: number): Promise<void> {
    await this.pollGates();
    void runPeriodically(intervalMs, this.polling.signal, () => this.pollGates());
  }

  [Symbol.dispose](): void {
    this.polling.abort();
  }

  private pollGates(): Promise<unknown> {
    return Promise.allSettled(this.gatesByEndpointId.values().map((gate) => gate.pollState()));
  }
}
