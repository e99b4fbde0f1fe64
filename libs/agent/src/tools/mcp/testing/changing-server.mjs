// An MCP server whose tools are the names in a JSON file. It exits while the file is missing.
// With `notify` it reports each change of the file. Otherwise it reads the file once, and its tool `exit` ends it.
import { readFileSync, watch } from 'node:fs';
import { serveMethods } from './serve-methods.mjs';

const [path, mode] = process.argv.slice(2);
const readNames = () => JSON.parse(readFileSync(path, 'utf8'));
const initialNames = readNames();
const listChanged = mode === 'notify';
const notify = () => console.log(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' }));
if (listChanged) watch(path, notify).unref();

await serveMethods(
  {
    'tools/list': () => ({
      tools: (listChanged ? readNames() : initialNames).map((name) => ({ name, inputSchema: { type: 'object' } })),
    }),
    'tools/call': ({ name }) => (name === 'exit' ? process.exit(1) : { content: [{ type: 'text', text: name }] }),
  },
  { listChanged },
);
