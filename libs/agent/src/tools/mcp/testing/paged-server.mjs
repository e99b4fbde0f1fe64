// An MCP server for cases that the reference server lacks: it paginates its tools, and reports cancelled calls.
import { serveMethods } from './serve-methods.mjs';

const PAGES = [
  ['hang', 'cancelled'],
  ['exit', 'files.read/all'],
  ['x'.repeat(80), 'files_read_all'],
];
// Draft-04's form of exclusiveMinimum, which a current validator refuses.
const inputSchema = { type: 'object', properties: { n: { minimum: 0, exclusiveMinimum: true } } };
const pendingIds = new Set();
let cancelled = 0;

await serveMethods({
  'tools/list': ({ cursor = '0' }) => ({
    tools: PAGES[cursor].map((name) => ({ name, inputSchema })),
    nextCursor: PAGES[+cursor + 1] && String(+cursor + 1),
  }),
  'tools/call'({ name }, id) {
    if (name === 'exit') process.exit(1);
    if (name !== 'hang')
      return { content: [{ type: 'text', text: name === 'cancelled' ? `${cancelled} of ${pendingIds.size}` : name }] };
    pendingIds.add(id);
  },
  'notifications/cancelled'({ requestId }) {
    if (pendingIds.has(requestId)) cancelled++;
  },
});
