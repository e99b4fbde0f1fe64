import type { UsageRow } from '#libs/client';
import { createClient, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { sanitizeLine, toSafeJson } from '../sanitize.js';

const HEADER = ['DAY (UTC)', 'TENANT', 'AGENT', 'MODEL', 'RUNS', 'INPUT TOKENS', 'OUTPUT TOKENS'];
const NAME_FIELDS = ['day', 'tenant', 'agent', 'model'] as const;
const COUNT_FIELDS = ['runCount', 'inputTokens', 'outputTokens'] as const;

export interface UsageFlags extends RemoteFlags {
  tenant?: string;
  from?: string;
  to?: string;
}

export const runUsageCommand = ({ url, json, tenant, from, to }: UsageFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const { rows } = await createClient(url).usage({ tenant, from, to });
    if (json) return console.log(toSafeJson({ rows }));
    console.log(rows.length > 0 ? formatTable(rows) : 'There is no usage in this period.');
  });

function formatTable(rows: UsageRow[]): string {
  const totals = COUNT_FIELDS.map((field) => rows.reduce((sum, row) => sum + row[field], 0));
  const lines = [
    HEADER,
    ...rows.map((row) => [
      ...NAME_FIELDS.map((field) => sanitizeLine(row[field]) || '-'),
      ...COUNT_FIELDS.map((field) => String(row[field])),
    ]),
    ['TOTAL', '', '', '', ...totals.map(String)],
  ];
  const widths = HEADER.map((_, column) => lines.reduce((width, cells) => Math.max(width, cells[column]!.length), 0));
  const padCell = (cell: string, column: number): string =>
    column < NAME_FIELDS.length ? cell.padEnd(widths[column]!) : cell.padStart(widths[column]!);
  return lines.map((cells) => cells.map(padCell).join('  ')).join('\n');
}
