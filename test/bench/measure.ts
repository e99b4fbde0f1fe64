import { readFileSync } from 'node:fs';

/** Returns milliseconds on the monotonic clock that all processes share. */
export const getMonotonicMs = (): number => Number(process.hrtime.bigint()) / 1e6;

export const createRange = (length: number): number[] => Array.from({ length }, (_, index) => index);

export const getPercentile = (samples: number[], quantile: number): number =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * quantile) - 1]!;

export const getMedian = (samples: number[]): number => getPercentile(samples, 0.5);

export async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startedAt = getMonotonicMs();
  await operation();
  return getMonotonicMs() - startedAt;
}

/** Runs `concurrency` clients, each of which makes `callsPerClient` sequential calls of `sendRequest`. */
export async function runClosedLoop(
  concurrency: number,
  callsPerClient: number,
  sendRequest: (clientIndex: number, index: number) => Promise<unknown>,
) {
  const durations: number[] = [];
  const ms = await measureDurationMs(() =>
    Promise.all(
      createRange(concurrency).map(async (clientIndex) => {
        for (const index of createRange(callsPerClient))
          durations.push(await measureDurationMs(() => sendRequest(clientIndex, index)));
      }),
    ),
  );
  return { perSecond: (durations.length / ms) * 1000, p50: getMedian(durations), p99: getPercentile(durations, 0.99) };
}

const sumProcValues = (pids: number[], file: string, parseValue: (text: string) => number) =>
  pids.reduce((sum, pid) => sum + parseValue(readFileSync(`/proc/${pid}/${file}`, 'utf8')), 0);

/** Returns the user and system CPU time of all threads of `pids`, at a resolution of 10 ms. */
export const getCpuMs = (pids: number[]): number =>
  sumProcValues(pids, 'stat', (text) => {
    const fields = text.split(') ').at(-1)!.split(' ');
    return (Number(fields[11]) + Number(fields[12])) * 10;
  });

export const getMemoryMb = (pids: number[], field: 'VmHWM' | 'VmRSS'): number =>
  sumProcValues(pids, 'status', (text) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(text)![1]) / 1024);
