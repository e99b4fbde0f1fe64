export { RunnerModule } from './runner.module.js';
export { RunnerService } from './runner.service.js';
export { TranscriptionService } from './transcription.service.js';
