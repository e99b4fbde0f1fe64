import { setTimeout as sleep } from 'node:timers/promises';
import { createToolResult } from './workload.mjs';

const parameters = { type: 'object', properties: { q: { type: 'string' } }, required: ['q'] };

export default [
  { name: 'lookup', description: 'Finds something.', parameters, execute: async ({ q }) => createToolResult(q) },
  {
    name: 'attach',
    description: 'Sends a file of 1 MB.',
    parameters,
    execute: (_, { attach }) => attach({ name: 'report.txt', mediaType: 'text/plain', data: 'x'.repeat(1e6) }),
  },
  {
    name: 'pause',
    description: 'Takes a moment, and returns the time at which it ended.',
    parameters,
    execute: () => sleep(60).then(() => String(Number(process.hrtime.bigint()) / 1e6)),
  },
];
