// MCP servers in real workers. `memory` is a process that returns all the notes that it has been given.
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getBody, isProcessAlive, waitUntil, type ModelRequest, type Session } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const getServerPath = (name: string): string =>
  fileURLToPath(new URL(`../../libs/agent/src/tools/mcp/testing/${name}-server.mjs`, import.meta.url));
const TOOL_LIST_PATH = join(tmpdir(), `steerq-tool-list-${process.pid}.json`);
const command = process.execPath;
const cluster = useCluster({
  config: {
    tools: {
      mcp: {
        memory: { command, args: [getServerPath('memory')] },
        late: { command, args: [getServerPath('changing'), TOOL_LIST_PATH, 'notify'] },
        // It never responds. No run needs it, because `only` is empty.
        hanging: { command, args: ['-e', 'process.stdin.resume()'], only: [] },
      },
    },
    access: { roles: { guest: { tools: ['work'] } } },
  },
});
afterAll(() => rmSync(TOOL_LIST_PATH, { force: true }));

test('a server that is down delays only the runs that may use it, and its changes need no restart', async () => {
  const [staff, guest] = [cluster.createSession(), cluster.createSession()];
  const getLateTools = ({ body }: ModelRequest): string[] =>
    body.tools!.map((tool) => tool.function.name).filter((name) => name.startsWith('late__'));
  await staff.send('A');
  expect(await staff.waitForEvent('run.delayed')).toMatchObject({ reason: 'tools-unavailable' });
  (await guest.startRunAtModelCall('A', { sender: { id: 'g', role: 'guest' } })).sendReply('At once');
  await guest.waitUntilIdle();
  const [worker] = cluster.workers;
  await worker!.waitForOutput(/Cannot use the MCP server tools\.mcp\.late/);

  writeFileSync(TOOL_LIST_PATH, '["first"]');
  const delayedRequest = await staff.model.takeNext();
  writeFileSync(TOOL_LIST_PATH, '["second", "first"]');
  await worker!.waitForOutput(/toolCount\W+2/);
  delayedRequest.callTools('late__first');
  const nextTurnRequest = await staff.model.takeNext();
  nextTurnRequest.sendReply('Done');
  await staff.waitUntilIdle();
  const nextRunRequest = await staff.startRunAtModelCall('B');
  nextRunRequest.sendReply('Done');

  expect([delayedRequest, nextTurnRequest, nextRunRequest].map(getLateTools)).toEqual([
    ['late__first'],
    ['late__first'],
    ['late__first', 'late__second'],
  ]);
});

async function rememberNote(session: Session, note: string): Promise<{ pid: number; notes: string[] }> {
  (await session.startRunAtModelCall(note)).callTools({ name: 'memory__remember', args: { note } });
  const request = await session.model.takeNext();
  request.sendReply('Noted');
  await session.waitUntilIdle();
  return JSON.parse(request.results.at(-1));
}

test("a session keeps its state across runs and a compaction, and never reads another's", async () => {
  const [alice, bob] = [cluster.createSession(), cluster.createSession()];
  await rememberNote(alice, 'A1');
  expect((await rememberNote(bob, 'B1')).notes).toEqual(['B1']);

  await rememberNote(alice, 'A2');
  (await alice.startRunAtModelCall('/compact')).sendReply('A summary');
  await alice.waitForEvent('history.compacted');
  await alice.waitUntilIdle();
  expect((await rememberNote(alice, 'A3')).notes).toEqual(['A1', 'A2', 'A3']);
});

test.each([
  ['/new', (session: Session) => session.ask('/new')],
  ['an erasure', async (session: Session) => getBody(await session.api.sendRequest('DELETE', session.path), 200)],
])('the state does not outlive %s', async (_, endHistory) => {
  const session = cluster.createSession();
  const { pid } = await rememberNote(session, 'old');
  await endHistory(session);
  cluster.model.resetHistory(session.key);

  expect((await rememberNote(session, 'new')).notes).toEqual(['new']);
  await waitUntil(() => !isProcessAlive(pid));
});
