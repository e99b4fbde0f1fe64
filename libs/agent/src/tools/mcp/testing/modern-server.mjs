import { createInterface } from 'node:readline';

const VERSION = '2026-07-28';
const CACHE_FIELDS = { ttlMs: 0, cacheScope: 'private' };
const RESULTS = {
  'server/discover': { supportedVersions: [VERSION], capabilities: { tools: {} }, ...CACHE_FIELDS },
  'tools/list': { tools: [{ name: 'greet', inputSchema: { type: 'object' } }], ...CACHE_FIELDS },
  'tools/call': { content: [{ type: 'text', text: 'Hello' }] },
};

/** The response of a server that speaks only protocol 2026-07-28. */
export function createResponse({ id, method, params }) {
  if (params?._meta?.['io.modelcontextprotocol/protocolVersion'] === VERSION)
    return { jsonrpc: '2.0', id, result: { resultType: 'complete', ...RESULTS[method] } };
  const data = { supported: [VERSION], requested: params?.protocolVersion };
  return { jsonrpc: '2.0', id, error: { code: -32_022, message: 'Unsupported protocol version', data } };
}

if (import.meta.main)
  createInterface(process.stdin).on('line', (line) => console.log(JSON.stringify(createResponse(JSON.parse(line)))));
