import { Client } from '#libs/client';
import { readChatPage } from './chat-page.js';

/** A log of `eventCount` events, of which only `visibleSeqs` are in the chat view. */
function createLog(eventCount: number, visibleSeqs: number[]) {
  const events = Array.from({ length: eventCount }, (_, index) => ({
    seq: index + 1,
    at: 0,
    type: visibleSeqs.includes(index + 1) ? 'session.stopped' : 'usage.recorded',
  }));
  const log = {
    readCount: 0,
    readEvents: async (afterSeq: number, limit: number) => {
      const page = events.slice(afterSeq, afterSeq + limit);
      log.readCount += page.length;
      return page;
    },
  };
  return log;
}

it.each([
  [0, 1, [200]],
  [0, 2, [200, 201]],
  [200, 1000, [201, 1500]],
  [1500, 1, []],
])('after %i with the limit %i, reads past hidden events and gives %j', async (afterSeq, limit, expectedSeqs) => {
  const page = await readChatPage(createLog(1600, [200, 201, 1500]).readEvents, afterSeq, limit);
  expect(page.map(({ seq }) => seq)).toEqual(expectedSeqs);
});

it('bounds the work of a page, and gives a position to continue from', async () => {
  const log = createLog(10_000, [10_000]);
  expect(await readChatPage(log.readEvents, 0, 1000)).toEqual([{ type: 'events.skipped', seq: 2000, at: 0 }]);
  expect(log.readCount).toBe(2000);
});

it('lets the client read every visible event, and no other', async () => {
  const { readEvents } = createLog(12_000, [1, 9000]);
  const fetch = async (url: string) => {
    const { after, limit } = Object.fromEntries(new URL(url).searchParams);
    return Response.json({ events: await readChatPage(readEvents, Number(after), Number(limit)) });
  };
  const events = await Array.fromAsync(new Client({ url: 'http://127.0.0.1:1', fetch }).session('a').events());
  expect(events.map(({ seq }) => seq)).toEqual([1, 9000]);
});
