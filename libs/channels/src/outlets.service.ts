import { setMaxListeners } from 'node:events';
import {
  Injectable,
  type BeforeApplicationShutdown,
  type OnApplicationBootstrap,
  type OnModuleInit,
} from '@nestjs/common';
import { Config } from '#libs/config';
import { ChatMigrationRepository } from '#libs/ingestion';
import { DeliverySweeper } from './delivery/delivery.sweeper.js';
import { DeliveryWorker } from './delivery/delivery.worker.js';
import type { Outlet } from './delivery/outlet.js';
import { BacklogRepository } from './inbound/backlog.repository.js';
import type { Bot } from './inbound/bot.js';
import { CheckpointRepository } from './inbound/checkpoint.repository.js';
import { UpdateIngestionService } from './inbound/update-ingestion.service.js';
import { LeaderElectionService } from './leader-election.service.js';
import { loadBots, loadWebhooks } from './load-outlets.js';
import { BridgeRepository } from './platforms/bridge/bridge.repository.js';

/** Starts and stops every configured outlet: the bots and the webhooks. */
@Injectable()
export class OutletsService implements OnModuleInit, OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly shutdown = new AbortController();
  private bots: Bot[] = [];
  private webhooks: Outlet[] = [];
  private outletTasks: Promise<void>[] = [];

  constructor(
    private readonly deliveryWorker: DeliveryWorker,
    private readonly deliverySweeper: DeliverySweeper,
    private readonly updateIngestion: UpdateIngestionService,
    private readonly leaderElection: LeaderElectionService,
    private readonly checkpoints: CheckpointRepository,
    private readonly backlogs: BacklogRepository,
    private readonly chatMigrations: ChatMigrationRepository,
    private readonly bridgeRepository: BridgeRepository,
    private readonly config: Config,
  ) {}

  async onModuleInit(): Promise<void> {
    const { config, updateIngestion, backlogs, chatMigrations } = this;
    [this.bots, this.webhooks] = await Promise.all([
      loadBots(config, updateIngestion, backlogs, chatMigrations, this.bridgeRepository),
      loadWebhooks(config),
    ]);
  }

  onApplicationBootstrap(): void {
    const { signal } = this.shutdown;
    setMaxListeners(0, signal);
    this.outletTasks = [
      ...this.bots.map((bot) => this.runOutlet(bot.outlet, bot)),
      ...this.webhooks.map((webhook) => this.runOutlet(webhook)),
    ];
    void this.deliverySweeper.sweepPeriodically(signal);
  }

  /** Runs after the runner has drained, so the replies of its last runs can still be delivered. */
  async beforeApplicationShutdown(): Promise<void> {
    this.shutdown.abort();
    await Promise.all(this.outletTasks);
  }

  /** The bots whose platform posts its updates over HTTP. Available after `onModuleInit`. */
  getPostedUpdateReceivers(): Bot[] {
    return this.bots.filter(({ account }) => account.platform.handlePostedUpdate);
  }

  private runOutlet(outlet: Outlet, bot?: Bot): Promise<void> {
    return this.leaderElection.runWhileLeader(
      outlet.name,
      (termSignal) =>
        Promise.all([
          this.deliveryWorker.processQueue(outlet, termSignal),
          bot?.maintainConnection(this.checkpoints.getCheckpoint(outlet.name), termSignal),
          bot?.processBacklogs(termSignal),
        ]),
      this.shutdown.signal,
    );
  }
}
