import { createInterface } from 'node:readline';

/** Serves MCP on stdio until stdin closes. A method that returns nothing sends no response. */
export async function serveMethods(methods, toolCapabilities = {}) {
  const initialize = ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: toolCapabilities },
    serverInfo: { name: 'test', version: '1' },
  });
  for await (const line of createInterface(process.stdin)) {
    const { id, method, params = {} } = JSON.parse(line);
    const result = { initialize, ...methods }[method]?.(params, id);
    if (result) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
  }
}
