import { sanitizeLine } from './sanitize.js';

/** Left-aligns `rows` under `header`. Cells may be untrusted, and a missing one is shown as `-`. */
export function formatTable(header: string[], rows: (string | undefined)[][]): string {
  const lines = [header, ...rows.map((cells) => cells.map((cell) => sanitizeLine(cell ?? '-')))];
  const widths = header.map((_, column) => Math.max(...lines.map((cells) => cells[column]!.length)));
  const padCell = (cell: string, column: number): string =>
    column < header.length - 1 ? cell.padEnd(widths[column]!) : cell;
  return lines.map((cells) => cells.map(padCell).join('  ')).join('\n');
}
