import { runChaosProgram, TIMEOUT_MS } from './run-program.ts';

describe('the chaos run', () => {
  test(
    'finds no invariant violation',
    async () => {
      const kinds =
        'kill-worker lose-replies-api freeze-worker kill-redis outage-model term-worker kill-api black-hole-worker flush-scripts-redis';
      const { code, output } = await runChaosProgram(`--messages 1200 --faults 9 --kinds ${kinds}`);

      expect(output).toMatch(/^PASSED/m);
      expect(output).toMatch(/^checked: +compactions \d+, deliveries \d+, edits \d+, events \d+, messages 1200, /m);
      expect(output).toMatch(/^resumes: +approval \d+, crash \d+/m);
      expect(output).toMatch(/^delays: +model-unavailable \d+/m);
      expect(output).toMatch(/^background: +cron occurrences \d+, events \d+, scheduled messages \d+/m);
      expect(output).toMatch(/^tasks: .*ok \d+/m);
      expect(output).toMatch(/^usage: +runs [1-9]\d*, tokens [1-9]/m);
      expect(code).toBe(0);
    },
    TIMEOUT_MS,
  );
});
