export { ArchiveModule } from './archive/archive.module.js';
export { EVENT_SCHEMAS } from './import/event-schemas.js';
export { RetentionModule, RetentionSchedulerModule } from './retention.module.js';
export { RetentionService } from './retention.service.js';
export { MAX_SESSION_FILE_BYTES } from './session-file.js';
