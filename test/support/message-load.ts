import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil, type Cluster, type Session } from './index.ts';

const SESSION_COUNT = 12;
const MAX_MESSAGES = 2000;

/** Users who keep writing to agents that use a tool which must not run twice. They retry a 503 with the same id. */
export class MessageLoad {
  readonly acknowledged: [Session, string][] = [];
  readonly sessions: Session[];
  private readonly users: Promise<void>[];
  private isStopped = false;

  constructor(cluster: Cluster) {
    this.sessions = Array.from({ length: SESSION_COUNT }, () => cluster.createSession());
    for (const { key, model, tools } of this.sessions) {
      tools.setHandler((tool) => tool.returnResult());
      model.setHandler((request) => {
        // A failover may lose a step that the model has already seen.
        cluster.model.resetHistory(key);
        if (request.results.length > 0) request.sendReply('Done');
        else request.callTools('work');
      });
    }
    this.users = this.sessions.map((session) => this.postMessages(session));
  }

  async waitForProgress(): Promise<void> {
    const from = this.acknowledged.length;
    const hasWritten = (session: Session) => this.acknowledged.slice(from).some(([writer]) => writer === session);
    await waitUntil(() => this.sessions.every(hasWritten), { timeoutMs: 40_000 });
  }

  /** Resolves, once every session is idle, to the acknowledged messages with no answer, and tool calls that the log does not show exactly once. */
  async stopAndVerify(): Promise<{ lost: string[]; repeated: string[] }> {
    this.isStopped = true;
    await Promise.all(this.users);
    const lost: string[] = [];
    const repeated: string[] = [];
    for (const session of this.sessions) {
      const { statuses } = await session.getOutcome();
      for (const [writer, id] of this.acknowledged)
        if (writer === session && statuses[id] !== 'answered') lost.push(`${session.key} ${id} ${statuses[id]}`);

      const started = new Set((await session.getEventsByType('tool.started')).map(({ callId }) => callId));
      for (const { report } of session.tools.all) if (!started.delete(report.callId)) repeated.push(report.callId);
    }
    return { lost, repeated };
  }

  private async postMessages(session: Session): Promise<void> {
    for (let count = 0; !this.isStopped && count < MAX_MESSAGES; count++) {
      const id = `m${count}`;
      const postMessage = () => session.postMessage(id, { id, mode: count % 3 ? 'steer' : 'collect' });
      await waitUntil(async () => (await postMessage()).status === 202, { timeoutMs: 40_000 });
      this.acknowledged.push([session, id]);
      await sleep(150);
    }
  }
}
