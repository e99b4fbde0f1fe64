// The two workloads. A process of the benchmark gets the name of one in BENCH_WORKLOAD.
export const WORKLOADS = {
  // Only the system around the model is timed.
  minimal: { sessionCount: 64, runsPerSession: 30, resultChars: 0, chunkCount: 20, chunkIntervalMs: 0 },
  // The history grows by 8 KB a run, and each chunk of the reply has its own packet.
  realistic: { sessionCount: 128, runsPerSession: 12, resultChars: 8192, chunkCount: 150, chunkIntervalMs: 2 },
};

export const workload = WORKLOADS[process.env.BENCH_WORKLOAD ?? 'minimal'];

export const createReplyChunks = ({ chunkCount }) => Array.from({ length: chunkCount }, (_, index) => `word${index} `);

/** Records with random ids and amounts, which compress about as real ones do. */
export function createToolResult(query) {
  if (workload.resultChars === 0) return `found ${query}`;
  const records = [];
  for (let charCount = 0; charCount < workload.resultChars; charCount += records.at(-1).length + 1) {
    const amount = Math.round(Math.random() * 1e6) / 100;
    records.push(
      JSON.stringify({ invoice: crypto.randomUUID(), amount, isPaid: amount < 5000, terms: 'Due in "30" days' }),
    );
  }
  return `[${records.join()}]`;
}
