import { runChaosProgram, TIMEOUT_MS } from './run-program.ts';

// The runs mostly wait for leases to expire, so they run concurrently.
describe('the chaos run', () => {
  test.concurrent(
    'fails without the fence',
    async () => {
      const { code, output } = await runChaosProgram(
        '--without fence --messages 500 --faults 2 --kinds freeze-worker --seed 3',
      );

      // A resumed stale worker either appends a response to the new owner's run or ends that run.
      expect(output).toMatch(/^violations: .*(overlapping runs|wrong status) [1-9]/m);
      expect(code).toBe(1);
    },
    TIMEOUT_MS,
  );

  test.concurrent(
    'fails without the dedupe',
    async () => {
      const { code, output } = await runChaosProgram('--without dedupe --messages 60 --faults 0');

      expect(output).toMatch(/^violations: .*twice [1-9]/m);
      expect(code).toBe(1);
    },
    TIMEOUT_MS,
  );
});
