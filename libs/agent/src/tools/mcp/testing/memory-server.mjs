// An MCP server that keeps state in its process. `remember` returns its pid and every note that it has been given.
import { serveMethods } from './serve-methods.mjs';

const notes = [];

await serveMethods({
  'tools/list': () => ({ tools: [{ name: 'remember', inputSchema: { type: 'object' } }] }),
  'tools/call'({ arguments: { note } }) {
    notes.push(note);
    return { content: [{ type: 'text', text: JSON.stringify({ pid: process.pid, notes }) }] };
  },
});
