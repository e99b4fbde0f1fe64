import { SessionRecord } from '../records.ts';
import { UsageTotals } from './usage.ts';

const usage = { inputTokens: 10, outputTokens: 2 };
const LOG = [
  { type: 'assistant.message', at: 0, model: 'm', usage },
  { type: 'history.compacted', at: 0, model: 'm', usage },
  { type: 'run.ended', at: 0, model: 'm', usage: { inputTokens: 20, outputTokens: 4 } },
];
const ROW = {
  day: '1970-01-01',
  tenant: 'shop',
  agent: 'default',
  model: 'm',
  runCount: 1,
  inputTokens: 20,
  outputTokens: 4,
};

test.each([
  ['nothing is wrong', [ROW], []],
  ['a run is counted twice', [{ ...ROW, runCount: 2 }], ['wrong usage']],
  ["a compaction's tokens are missing", [{ ...ROW, inputTokens: 10 }], ['wrong usage']],
  ['the row is missing', [], ['wrong usage']],
  ['another tenant is billed too', [ROW, { ...ROW, tenant: 'bank' }], ['wrong usage']],
])('the usage check, when %s', (_, rows, expected) => {
  const totals = new UsageTotals();
  totals.addSession(new SessionRecord('chat-1', 'plain', 'shop'), LOG);

  expect([...new Set(totals.checkRows(rows).map(([kind]) => kind))]).toEqual(expected);
});
