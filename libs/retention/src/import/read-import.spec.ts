import { readImport } from './read-import.js';

const received = { type: 'message.received', messageId: 'a', text: 'A', mode: 'steer' };
const started = { type: 'run.started', runId: 'r', messageIds: ['a'], owner: 'w' };
const assistantMessage = {
  type: 'assistant.message',
  runId: 'r',
  text: '',
  toolCalls: [{ id: 'c', name: 'f', arguments: '{}' }],
};
const result = { outcome: 'ok', text: '' };
const createToolFinished = (callId: string) => ({ type: 'tool.finished', runId: 'r', callId, name: 'f', result });
const ended = { type: 'run.ended', runId: 'r', outcome: 'completed' };
const createHeader = (events: number, items = 0) => ({ format: 'steerq-session', version: 1, key: 'k', events, items });
const joinLines = (...values: unknown[]) => values.map((value) => JSON.stringify(value)).join('\n');
const numberEvents = (events: object[]) => events.map((event, index) => ({ seq: index + 1, at: 1, ...event }));
const createFile = (...events: object[]) => joinLines(createHeader(events.length), ...numberEvents(events));
const createFileWithItem = (item: object) => joinLines(createHeader(1, 1), ...numberEvents([received]), item);

it.each([
  [' \n', 'The file is empty.'],
  [Buffer.from([0x1f, 0x8b, 0x08]), 'The file is not text in UTF-8. Unpack it first if it is compressed.'],
  ['null', 'Line 1: expected one whole JSON object.'],
  ['\n{"events":[]}', 'Line 2: this is not an exported session.'],
  [joinLines({ ...createHeader(1), version: 2 }), 'Line 1: this steerq reads only version 1 of the format.'],
  [joinLines(createHeader(0)), 'Line 1: it must give the numbers of events and items.'],
  [createFile(received).slice(0, -1), 'Line 2: expected one whole JSON object.'],
  [joinLines(createHeader(2, 1), ...numberEvents([received])), 'The file is truncated: it lacks its last 2 lines.'],
  [`${createFile(received)}\n{}`, 'Line 3: the file has more lines than its header declares.'],
  [createFile(received, { ...started, seq: 3 }), 'Line 3: expected the event with seq 2.'],
  [createFile({ type: 'constructor' }), 'Line 2: type is not a known event type.'],
  [
    createFile({ ...received, text: 1 }),
    'Line 2: text of message.received: Invalid input: expected string, received number.',
  ],
  [
    createFile({ ...received, task: 'review' }),
    'Line 2: task of message.received: Invalid input: expected object, received string.',
  ],
  ...['x\ud800', 'Shop'].map((tenant) => [
    createFile({ ...received, tenant }),
    'Line 2: tenant of message.received: expected a normalized name.',
  ]),
  [createFile(received, received), 'Line 3: an earlier message has the same messageId.'],
  [
    createFile({ type: 'message.edited', messageId: 'a', text: 'B' }),
    'Line 2: messageId is not that of an open message.',
  ],
  [createFile(started), 'Line 2: messageIds has a message that is not waiting.'],
  [createFile(received, started, started), 'Line 4: a run starts before the last one has ended.'],
  [createFile({ type: 'turn.ended', runId: 'r' }), 'Line 2: runId is not that of the active run.'],
  [
    createFile(received, started, { type: 'tool.started', runId: 'r', callId: 'c', name: 'work' }),
    'Line 4: this tool.started is nested too deeply, or cannot follow the events before it.',
  ],
  [
    createFile(received, started, assistantMessage, ended),
    'Line 5: this run.ended comes between a call and its result.',
  ],
  [
    createFile(received, started, assistantMessage, assistantMessage),
    'Line 5: this assistant.message comes between a call and its result.',
  ],
  [
    createFile(received, started, assistantMessage, createToolFinished('d')),
    'Line 5: callId is not that of the next call without a result.',
  ],
  [createFileWithItem({ part: 'meta', name: 'head', base64: '' }), 'Line 3: part must be one of files, thread.'],
  [createFileWithItem({ part: 'files', name: 'f', base64: 'a*' }), 'Line 3: base64 is invalid.'],
])('reports the cause for invalid file %#', (file, cause) => {
  expect(() => readImport(Buffer.from(file), 2)).toThrow(expect.objectContaining({ code: 'invalid', message: cause }));
});

it('sends nothing that the file had not sent', () => {
  const address = { via: 'webhook', route: { channel: 'webhook' } };
  const { events } = readImport(Buffer.from(createFile({ ...received, ...address })), 2);
  expect(events.map(({ type }) => type)).toEqual([
    'message.received',
    'session.stopped',
    'message.settled',
    'delivery.queued',
    'delivery.failed',
  ]);
});
