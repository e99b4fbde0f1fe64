import { Injectable } from '@nestjs/common';
import { EventStore } from '#libs/event-store';
import { decide, type EventOf, type OperatorReply, type Sender } from '#libs/session';
import { RouteAccessService } from './routes/route-access.service.js';

export interface ReplyReceipt {
  /** The messages that the reply answered. */
  messageIds: string[];
  /** The session already had a reply with this id, and nothing was stored. */
  duplicate?: true;
}

/** Pauses a session so that a person replies in place of the agent, and resumes it. */
@Injectable()
export class OperatorService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly routeAccess: RouteAccessService,
  ) {}

  async pauseSession(key: string, sender?: Sender): Promise<void> {
    await this.eventStore.getSession(key).executeWithTimeout({ type: 'pause', sender });
  }

  async resumeSession(key: string, sender?: Sender): Promise<void> {
    await this.eventStore.getSession(key).executeWithTimeout({ type: 'resume', sender });
  }

  /** `tenant` is that of the key that replies. */
  async postReply(key: string, reply: OperatorReply, tenant?: string): Promise<ReplyReceipt> {
    const command = { type: 'reply', reply } as const;
    await this.routeAccess.assertCanUseRoutes(key, tenant, (state) =>
      decide(state, command, Date.now()).filter((event) => event.type === 'delivery.queued'),
    );
    const [replied] = await this.eventStore.getSession(key).executeWithTimeout(command);
    if (!replied) return { messageIds: [], duplicate: true };
    return { messageIds: (replied as EventOf<'operator.replied'>).messageIds };
  }
}
