import { Injectable } from '@nestjs/common';
import { findCronProblem, getNextOccurrence, parseTimeZone } from '#libs/common';
import { Config } from '#libs/config';
import { EventStore } from '#libs/event-store';
import {
  CommandRejectedError,
  createScheduleView,
  getEventAddresses,
  type EventOf,
  type Recurrence,
  type ScheduleView,
} from '#libs/session';
import type { PutScheduleDto } from './dto/schedule.dto.js';
import { getKeyTenant, type MessageSource } from './message-source.js';
import { createAgentSelection, createMessagePolicy, createTenantSelection } from './policy.js';
import { RouteAccessService } from './routes/route-access.service.js';

/** Saves and deletes a session's schedules. Each method resolves only once its event is appended. */
@Injectable()
export class ScheduleService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly config: Config,
    private readonly routeAccess: RouteAccessService,
  ) {}

  async putSchedule(key: string, id: string, dto: PutScheduleDto, source: MessageSource): Promise<ScheduleView> {
    const { config, routeAccess } = this;
    const { text, mode, sender, route } = dto;
    const recurrence = parseRecurrence(dto);
    const nextAt = getNextOccurrence(recurrence, Date.now())!;
    const via = await routeAccess.selectOutlet(key, dto, source);
    const policy = createMessagePolicy(config, sender, route, source);
    policy.agent = createAgentSelection(config, dto.agent, route, source.agents);
    policy.tenant = createTenantSelection(dto.tenant, source.tenant);
    const keyTenant = getKeyTenant(source);
    if (!route) await routeAccess.assertCanUseRoutes(key, keyTenant, getEventAddresses);
    if (via && keyTenant !== undefined) await routeAccess.claimRoute({ via, route }, keyTenant);

    const schedule = { id, ...recurrence, nextAt, text, mode, sender, route, via };
    const [saved] = await this.eventStore.getSession(key).executeWithTimeout({ type: 'putSchedule', schedule, policy });
    if (via && source.caller === 'operator') await routeAccess.recordOperatorRoute({ via, route }, key);
    return createScheduleView((saved as EventOf<'schedule.saved'>).schedule);
  }

  async deleteSchedule(key: string, scheduleId: string): Promise<void> {
    await this.eventStore.getSession(key).executeWithTimeout({ type: 'deleteSchedule', scheduleId });
  }
}

function parseRecurrence({ cron: cronText, timeZone: zoneText = 'UTC' }: PutScheduleDto): Recurrence {
  const cron = cronText.trim();
  const problem = findCronProblem(cron);
  if (problem) throw new CommandRejectedError('invalid', `cron ${JSON.stringify(cron)} is invalid: ${problem}.`);
  const timeZone = parseTimeZone(zoneText);
  if (timeZone) return { cron, timeZone };
  throw new CommandRejectedError(
    'invalid',
    `timeZone ${JSON.stringify(zoneText)} is not an IANA time zone, such as "Europe/Berlin".`,
  );
}
