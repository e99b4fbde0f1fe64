import { Module } from '@nestjs/common';
import { AdminModule } from '../admin/admin.module.js';
import { ApprovalsModule } from '../approvals/approvals.module.js';
import { TokensModule } from '../auth/tokens.module.js';
import { BackgroundModule } from '../background/background.module.js';
import { FeedModule } from '../feed/feed.module.js';
import { OperatorModule } from '../operator/operator.module.js';
import { SessionsModule } from '../sessions/sessions.module.js';
import { TriageModule } from '../triage/triage.module.js';
import { UsageModule } from '../usage/usage.module.js';

/** The api role: the HTTP API and the operator's pages. */
@Module({
  imports: [
    SessionsModule,
    ApprovalsModule,
    BackgroundModule,
    OperatorModule,
    TriageModule,
    TokensModule,
    UsageModule,
    FeedModule,
    AdminModule,
  ],
})
export class ApiModule {}
