// A virtual object per session, with each step in `ctx.run`.
import { createServer } from 'node:http2';
import * as restate from '@restatedev/restate-sdk';
import { request } from 'undici';
import { runAgent } from './agent.mjs';

async function handleMessage(context, { text }) {
  const history = (await context.get('history')) ?? [];
  const reply = await runAgent(history, text, request, (step) => context.run(step));
  context.set('history', history);
  return { reply };
}

const services = [restate.object({ name: 'chat', handlers: { message: handleMessage } })];
const server = createServer(restate.createEndpointHandler({ services }));
server.listen(0, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
