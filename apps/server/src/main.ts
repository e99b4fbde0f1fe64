// The entry point of `nest start`: the same service as `steerq serve` without flags.
import { DEFAULT_HOST, DEFAULT_PORT, runMain } from '#libs/common';
import { runServer } from './serve.js';

await runMain(() => runServer({ role: 'all', host: DEFAULT_HOST, port: DEFAULT_PORT }));
