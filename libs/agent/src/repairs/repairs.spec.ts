// The native runtime and the session rules, against a provider that enforces each test's rule over HTTP.
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { logger } from '#libs/common/logger';
import { configSchema } from '#libs/config';
import { NOTICES, Transcript } from '#libs/session';
import { Simulation } from '../../../session/src/testing/simulation.js';
import { loadModel } from '../models/load-model.js';
import { createMockAdmission } from '../models/testing/mock-admission.js';
import { DONE, formatDelta, formatEvent, formatFinish } from '../models/testing/mock-endpoint.js';
import { RunDelayedError, RunFailedError } from '../runtime.js';
import { NativeModel } from '../runtimes/native/native-model.js';
import { NativeRuntime } from '../runtimes/native/native-runtime.js';
import { applyShape } from './message-shape.js';

const createError = (status, message = 'Nein.', code?) => ({ status, error: { message, code } });
const UNKNOWN_ERROR = createError(400);
const FILTER_ERROR = createError(400, 'InternalError.Algo.DataInspectionFailed', 'data_inspection_failed');
const FILTERED_RESPONSE = formatFinish('content_filter') + DONE;
const PDF = { id: 'f', name: 'a.pdf', mediaType: 'application/pdf', size: 3 };

const getRoles = ({ messages }) => messages.map(({ role }) => role).join(' ');
const containsText = (body, text) => JSON.stringify(body).includes(text);
const isSummaryRequest = (body) => containsText(body, 'You summarize');
const requireAlternation = (error) => (body) => /user user|tool user|assistant assistant/.test(getRoles(body)) && error;
const refuseText = (text, error) => (body) => containsText(body, text) && error;
const formatReply = (usage?) =>
  formatDelta({ content: 'ok' }) + formatFinish() + formatEvent({ choices: [], usage }) + DONE;
const CALL_RESPONSE =
  formatDelta({ tool_calls: [{ index: 0, id: 'c', function: { name: 'work', arguments: '{}' } }] }) +
  formatFinish('tool_calls') +
  DONE;

let cleanup;
beforeAll(() => (logger.level = 'silent'));
beforeEach(() => (cleanup = new AsyncDisposableStack()));
afterEach(() => cleanup.disposeAsync());

/** `rule` returns an error, an event stream, or a falsy value for the default response. */
async function startProvider(rule, settings = {}) {
  const provider = { rule, requests: [], rejectedBodies: [], config: undefined };
  const handleRequest = async (request, response) => {
    const json = await readText(request);
    const body = JSON.parse(json);
    provider.requests.push(body);
    const callsTool = !isSummaryRequest(body) && body.messages.at(-1).content.endsWith?.('\nuse a tool');
    const result = provider.rule(body) || (callsTool ? CALL_RESPONSE : formatReply());
    if (typeof result === 'string') return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(result);
    if (result.status === 400) provider.rejectedBodies.push(json);
    response.writeHead(result.status).end(JSON.stringify({ type: 'error', error: result.error }));
  };
  const server = createServer((request, response) => void handleRequest(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanup.defer(() => server.close().closeAllConnections());
  cleanup.defer(() => expect(provider.rejectedBodies).toHaveLength(new Set(provider.rejectedBodies).size));
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  provider.config = configSchema.parse({ model: { name: 'm', baseUrl, apiKey: 'k', ...settings } }).model;
  return provider;
}

/** Each run has new clients and folds the stored log, as on another worker. */
class TestSession extends Simulation {
  instructions?: string;
  contextTokens?: number;
  permitsPerClaim = Infinity;
  executeTool = () => 'result';

  constructor(readonly providers) {
    super();
  }

  async ask(text, fields = {}) {
    this.postMessage(text, fields);
    await this.executeRun();
    return this.getOutcome(text);
  }

  getOutcome(id) {
    const event = this.log.find(({ type, messageId }) => type === 'message.settled' && messageId === id);
    return [event?.code ?? event?.status, event?.status === 'failed' ? undefined : event?.notice]
      .filter(Boolean)
      .join(': ');
  }

  getEventsByType(type) {
    return this.log.filter((event) => event.type === type);
  }

  async executeRun() {
    this.now += 100_000;
    this.claimRun();
    const models = await Promise.all(
      this.providers.map(async ({ config }, index) => new NativeModel(await loadModel(config), config, index > 0)),
    );
    const { instructions, contextTokens } = this;
    const runtime = new NativeRuntime(models, { instructions, contextTokens, retryTimeoutMs: 1_000_000 });
    try {
      await runtime.executeRun(this.createRun());
    } catch (error) {
      if (error instanceof RunDelayedError) this.applyStep({ type: 'delay', ...error.request });
      else if (!(error instanceof RunFailedError)) throw error;
      else if (this.state.run) this.applyStep({ type: 'terminate', failure: error.message, code: error.code });
    } finally {
      await runtime.close();
    }
  }

  async resumeUntilEnded(maxClaimCount = 40) {
    for (let claimCount = 0; this.state.run && claimCount < maxClaimCount; claimCount++) {
      this.now = this.state.run.delay.until;
      await this.executeRun();
    }
  }

  private createAdmission() {
    const admission = createMockAdmission();
    let remainingPermits = this.permitsPerClaim;
    return {
      failedAttemptCount: this.state.run.delay?.attemptCount,
      acquirePermit: async (endpoint) =>
        remainingPermits-- > 0 ? admission.acquirePermit(endpoint) : { cause: 'configured-limit' },
    };
  }

  private createRun() {
    const getState = () => this.state;
    const transcript = new Transcript(this.state.historyStartSeq);
    const getEntries = async () => (transcript.applyEvents(JSON.parse(JSON.stringify(this.log))), transcript.entries);
    return {
      signal: new AbortController().signal,
      task: this.state.run.task,
      tools: [],
      admission: this.createAdmission(),
      finishRun: async (notice) => this.applyStep({ type: 'finish', notice }),
      history: {
        requestOutcomes: this.state.run.requestOutcomes,
        get modelProfiles() {
          return getState().modelProfiles;
        },
        get unansweredIds() {
          return getState().run.unanswered.map(({ id }) => id);
        },
        getEntries,
        getAttachment: async () => Buffer.from('PDF'),
        saveRepair: async (repair) => this.applyStep({ type: 'repairHistory', repair }),
        saveRequestOutcomes: async (requestOutcomes) =>
          this.applyStep({ type: 'recordRequestOutcomes', requestOutcomes }),
        saveCompaction: async (compaction) => this.applyStep({ type: 'compact', ...compaction }),
      },
      steps: {
        openTextStream: () => () => {},
        recordMessage: (message) => this.applyStep({ type: 'recordAssistantMessage', ...message }),
        recordUsage: (usage) => this.applyStep({ type: 'recordUsage', usage }),
        executeToolCalls: async (calls) => {
          for (const { id: callId } of calls)
            this.applyStep({ type: 'finishTool', callId, result: { outcome: 'ok', text: this.executeTool() } });
        },
        completeTurn: async () => this.completeTurn().at(-1).type !== 'run.ended',
      },
    };
  }
}

async function createSession(...rules) {
  const providers = await Promise.all(rules.map((rule) => startProvider(rule)));
  return [new TestSession(providers), ...providers];
}

function askWithSteering(session, steeredMessages, result = 'result') {
  session.executeTool = () => {
    for (const [text, fields] of steeredMessages) session.postMessage(text, fields);
    return result;
  };
  return session.ask('use a tool');
}

async function countRequests(provider, action) {
  const initialCount = provider.requests.length;
  await action();
  return provider.requests.length - initialCount;
}

describe('message shape', () => {
  test('a model that only refuses user after tool keeps one user message each', async () => {
    const error = createError(400, "Unexpected role 'user' after role 'tool'");
    const [session, provider] = await createSession((body) => getRoles(body).includes('tool user') && error);

    expect(await askWithSteering(session, [['B'], ['C']])).toBe('answered');
    expect(getRoles(provider.requests.at(-1))).toBe('user assistant tool assistant user user');
  });

  test.each([400, 500])(
    'strict alternation, reported as HTTP %i, keeps every header and file, and outlasts a compaction',
    async (status) => {
      const [session, provider] = await createSession(requireAlternation(createError(status)));

      expect(await askWithSteering(session, [['B', { attachments: [PDF] }], ['C']])).toBe('answered');
      const { messages } = provider.requests.at(-1);
      const [{ text }, file] = messages.at(-1).content;
      expect([text.match(/\[message-from/g).length, file.type]).toEqual([2, 'file']);

      expect(await countRequests(provider, () => session.ask('D'))).toBe(1);
      expect(provider.requests.at(-1).messages.slice(0, messages.length)).toEqual(messages);
      await session.ask('/compact');
      expect(await countRequests(provider, () => session.ask('E'))).toBe(1);
    },
  );

  test('a growing history keeps its array until an entry is merged', () => {
    const history = [{ role: 'user', text: 'A' }];
    const entries = applyShape(history, 'alternating');
    history.push({ role: 'assistant', text: 'ok', toolCalls: [] }, { role: 'user', text: 'B' });
    expect(applyShape(history, 'alternating')).toBe(entries);
    history.push({ role: 'user', text: 'C' });
    expect([applyShape(history, 'alternating').at(-1).text, entries.at(-1).text]).toEqual(['B\n\nC', 'B']);
  });
});

test('Claude continues without thinking blocks whose prefix has changed', async () => {
  const signPrefix = ({ system, messages }, index) =>
    hash('sha256', JSON.stringify([system, messages.slice(0, index)], ['text', 'content', 'thinking']));
  const rule = (body) => {
    const isStale = ({ content }, index) =>
      content.some(({ signature }) => signature && signature !== signPrefix(body, index));
    if (body.messages.some(isStale)) return createError(400, 'The block is bound to a different conversation');
    return [
      { type: 'message_start', message: { usage: { input_tokens: 9 } } },
      { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } },
      { type: 'content_block_delta', index: 0, delta: { type: 'signature_delta', signature: signPrefix(body) } },
      { type: 'content_block_stop', index: 0 },
      { type: 'content_block_start', index: 1, content_block: { type: 'text', text: '' } },
      { type: 'content_block_delta', index: 1, delta: { type: 'text_delta', text: 'ok' } },
      { type: 'content_block_stop', index: 1 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
      { type: 'message_stop' },
    ]
      .map(formatEvent)
      .join('');
  };
  const provider = await startProvider(rule, { provider: 'anthropic', name: 'claude-fable-5-1' });
  const session = new TestSession([provider]);
  await session.ask('A');
  session.instructions = 'Edited.';

  expect([await session.ask('B'), await session.ask('C')]).toEqual(['answered', 'answered']);
  expect(provider.requests.map((body) => JSON.stringify(body).split('"signature"').length - 1)).toEqual([0, 1, 0, 1]);
});

describe('a request that is too long, in an unknown wording', () => {
  const limitLength = (body) => JSON.stringify(body).length > 8000 && UNKNOWN_ERROR;

  test('is compacted, also for a strict template', async () => {
    const [session, provider] = await createSession(
      (body) => limitLength(body) || requireAlternation(UNKNOWN_ERROR)(body),
    );
    await session.ask('a'.repeat(5000));

    expect(await session.ask('b'.repeat(5000))).toBe('answered');
    expect(containsText(provider.requests.at(-1), 'b'.repeat(5000))).toBe(true);
    expect(session.getEventsByType('history.compacted')).toMatchObject([{ summary: 'ok' }]);
  });

  test('is summarized in full if its one message is too long', async () => {
    const [session, provider] = await createSession(limitLength);

    expect(await session.ask('§'.repeat(30_000))).toBe('answered');
    const accepted = provider.requests.filter((body) => !limitLength(body));
    expect(JSON.stringify(accepted).match(/§/g)).toHaveLength(30_000);
  });
});

describe.each([
  ['a known error', FILTER_ERROR],
  ['an unknown error', UNKNOWN_ERROR],
  ['a filtered response', FILTERED_RESPONSE],
])('a content filter that reports %s', (_, error) => {
  test('fails the refused message, and later ones are answered at once', async () => {
    const [session, provider] = await createSession(refuseText('BAD', error));
    await session.ask('a'.repeat(5000));

    expect(await session.ask('BAD', { sender: { name: 'BAD' } })).toBe('content-filter');
    expect(await countRequests(provider, () => session.ask('C'))).toBe(1);
    expect([session.getOutcome('C'), session.history[0]]).toEqual(['answered', 'a'.repeat(5000)]);
  });

  test('does not fail the other messages of the run', async () => {
    const [session, provider] = await createSession(refuseText('BAD', error));

    expect(await askWithSteering(session, [['BAD'], ['innocent']])).toBe('answered');
    expect([session.getOutcome('BAD'), session.getOutcome('innocent')]).toEqual(['content-filter', 'answered']);
    await session.ask('D');
    expect(getRoles(provider.requests.at(-1))).toBe('user assistant tool user user assistant user');
  });

  test('fails the message whose tool result is refused', async () => {
    const [session] = await createSession(refuseText('BAD', error));

    expect(await askWithSteering(session, [['innocent']], 'BAD')).toBe('content-filter');
    expect([session.getOutcome('innocent'), await session.ask('C')]).toEqual(['answered', 'answered']);
  });

  test('removes only the refused one of the older entries, and tells the sender once', async () => {
    const [session, provider] = await createSession(() => false);
    for (const text of ['A', 'B', 'BAD', 'C', 'D']) await session.ask(text);
    provider.rule = refuseText('BAD', error);

    expect([await session.ask('E'), await session.ask('F')]).toEqual([
      `answered: ${NOTICES.contentOmitted}`,
      'answered',
    ]);
    expect(session.getEventsByType('history.repaired')).toMatchObject([{ omittedIndexes: [4] }]);
  });

  test('does not prevent /compact', async () => {
    const [session, provider] = await createSession(() => false);
    for (const text of ['first', 'BAD', 'last']) await session.ask(text);
    provider.requests.length = 0;
    provider.rule = refuseText('BAD', error);

    expect(await session.ask('/compact')).toBe(
      `handled: Compacted 6 messages into a summary. ${NOTICES.contentOmitted}`,
    );
    const accepted = provider.requests.filter((body) => !containsText(body, 'BAD'));
    expect(JSON.stringify(accepted)).toMatch(/\\nfirst.*\\nlast/);
  });
});

describe('no content is removed', () => {
  test('for a bad option, which costs few requests', async () => {
    const [session, provider] = await createSession(() => false);
    await session.ask('a'.repeat(5000), { attachments: [PDF] });
    provider.rule = () => UNKNOWN_ERROR;

    expect(await countRequests(provider, () => session.ask('B'))).toBe(2);
    expect([session.getOutcome('B'), session.getEventsByType('history.repaired')]).toEqual(['model-refused', []]);
  });

  test.each([
    ['503s', [503, 503]],
    ['one 400', [400]],
    ['400s that spare the request without the file', [400, 0, 0, 400]],
  ])('after %s', async (_, statuses) => {
    const [session, provider] = await createSession(() => {
      const status = statuses.shift();
      return status && createError(status);
    });

    expect([await session.ask('A', { attachments: [PDF] }), await session.ask('B')]).toEqual(['answered', 'answered']);
    expect(containsText(provider.requests.at(-1), 'file_data')).toBe(true);
  });
});

test('a refused file is left out, and its sender is told', async () => {
  const [session, provider] = await createSession(refuseText('file_data', UNKNOWN_ERROR));

  expect(await session.ask('A', { attachments: [PDF] })).toBe(`answered: ${NOTICES.filesOmitted}`);
  expect(await countRequests(provider, () => session.ask('B'))).toBe(1);
});

test('an older file that a new model refuses is left out, and a short history is not compacted', async () => {
  const [session, provider] = await createSession(() => false);
  await session.ask('A', { attachments: [PDF] });
  provider.rule = refuseText('file_data', UNKNOWN_ERROR);

  expect(await session.ask('B')).toBe(`answered: ${NOTICES.filesOmitted}`);
});

test('a blank summary does not prevent the later repairs', async () => {
  const [session, provider] = await createSession(() => false);
  await session.ask('BAD'.repeat(2000));
  provider.rule = (body) =>
    isSummaryRequest(body)
      ? formatDelta({ content: ' ' }) + formatFinish() + DONE
      : refuseText('BAD', UNKNOWN_ERROR)(body);

  expect(await session.ask('B')).toBe(`answered: ${NOTICES.contentOmitted}`);
});

test('the earlier history is discarded if no other repair passes', async () => {
  const [session, provider] = await createSession(() => false);
  await session.ask('use a tool');
  provider.rule = refuseText('work', UNKNOWN_ERROR);

  expect(await session.ask('B')).toBe(`answered: ${NOTICES.historyOmitted}`);
  expect(await countRequests(provider, () => session.ask('C'))).toBe(1);
});

test('an HTTP 500 on the request with no content delays the run', async () => {
  const [session, provider] = await createSession(
    (body) => refuseText('BAD', UNKNOWN_ERROR)(body) || refuseText('left out', createError(500))(body),
  );
  await session.ask('BAD');
  expect(session.state.run?.delay).toMatchObject({ reason: 'model-unavailable' });

  provider.rule = refuseText('BAD', UNKNOWN_ERROR);
  await session.resumeUntilEnded();
  expect(session.getOutcome('BAD')).toBe('content-filter');
});

describe('with one permit between delays', () => {
  const OVERFLOW_ERROR = createError(413);
  const limitLength = (error) => (body) => JSON.stringify(body).length > 8000 && error;
  const summarizeDistinctly = (body) =>
    isSummaryRequest(body) &&
    formatDelta({ content: hash('sha256', JSON.stringify(body)) }) +
      formatFinish() +
      formatEvent({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 1 } }) +
      DONE;

  async function createLimitedSession(rule, contextTokens?) {
    const [session, provider] = await createSession(() => false);
    for (const text of ['a'.repeat(6000), 'BAD', 'é'.repeat(6000)]) await session.ask(text);
    Object.assign(session, { permitsPerClaim: 1, contextTokens });
    Object.assign(provider, { requests: [], rule: (body) => rule(body) || summarizeDistinctly(body) });
    return [session, provider];
  }

  const countRepeats = (requests) => requests.length - new Set(requests.map((body) => JSON.stringify(body))).size;

  test.each([
    ['/compact', '/compact', () => false, 2000, /^handled: Compacted/],
    ['a compaction at the threshold', 'B', () => false, 2000, /^answered$/],
    ['a compaction after an overflow', 'B', limitLength(OVERFLOW_ERROR), undefined, /^answered$/],
    [
      'a compaction of a message that overflows',
      'B'.repeat(9000),
      limitLength(OVERFLOW_ERROR),
      undefined,
      /^answered$/,
    ],
    ['a compaction as a repair', 'B', limitLength(UNKNOWN_ERROR), undefined, /^answered$/],
  ])('%s finishes, and counts each chunk once', async (_, text, rule, contextTokens, expectedOutcome) => {
    const [session, provider] = await createLimitedSession(rule, contextTokens);
    await session.ask(text);
    await session.resumeUntilEnded();

    expect(session.getOutcome(text)).toMatch(expectedOutcome);
    const summaryRequests = provider.requests.filter(isSummaryRequest);
    expect(countRepeats(summaryRequests)).toBe(0);
    const chunkCount = summaryRequests.filter((body) => !rule(body)).length;
    expect(chunkCount).toBeGreaterThan(1);
    expect(session.getEventsByType('run.ended').at(-1).usage.outputTokens).toBe(chunkCount);
  });

  test('steering does not restart a compaction', async () => {
    const [session, provider] = await createLimitedSession(() => false, 2000);
    await session.ask('B');
    session.postMessage('C'.repeat(2000));
    await session.resumeUntilEnded();

    expect(session.getOutcome('B')).toBe('answered');
    expect(
      provider.requests.filter((body) => !containsText(body, 'The summary so far')).filter(isSummaryRequest),
    ).toHaveLength(1);
  });

  test.each([FILTER_ERROR, UNKNOWN_ERROR])('a bisection repeats only the trial that it stores', async (error) => {
    const [session, provider] = await createLimitedSession(refuseText('BAD', error));
    await session.ask('B');
    await session.resumeUntilEnded();

    expect(session.getOutcome('B')).toBe(`answered: ${NOTICES.contentOmitted}`);
    expect(session.getEventsByType('history.repaired')).toMatchObject([{ omittedIndexes: [2] }]);
    expect(countRepeats(provider.requests)).toBeLessThanOrEqual(1);
  });
});

describe('with a fallback', () => {
  test('a run that overflows it waits for the primary, with no compaction', async () => {
    const [session, primary, fallback] = await createSession(
      () => createError(503),
      () => createError(413),
    );
    await session.ask('a'.repeat(5000));
    await session.resumeUntilEnded(1);
    primary.rule = () => false;
    await session.resumeUntilEnded();

    expect([session.getOutcome('a'.repeat(5000)), fallback.requests.length]).toEqual(['answered', 1]);
  });

  test.each([400, 500])('a harmless repair for HTTP %i comes first', async (status) => {
    const [session, , fallback] = await createSession(requireAlternation(createError(status)), () => false);

    expect([await askWithSteering(session, [['B']]), fallback.requests]).toEqual(['answered', []]);
  });

  test('it answers before content is removed', async () => {
    const [session] = await createSession(refuseText('BAD', UNKNOWN_ERROR), () => false);

    expect([await session.ask('BAD'), session.getEventsByType('history.repaired')]).toEqual(['answered', []]);
  });

  test("it is not asked after the primary's content filter", async () => {
    const [session, , fallback] = await createSession(refuseText('BAD', FILTER_ERROR), () => false);

    expect([await session.ask('BAD'), await session.ask('B')]).toEqual(['content-filter', 'answered']);
    expect(fallback.requests).toEqual([]);
  });

  test('its shape does not apply to the primary', async () => {
    const [session, primary] = await createSession(() => false, requireAlternation(UNKNOWN_ERROR));
    primary.rule = () => createError(503);
    expect(await askWithSteering(session, [['B']])).toBe('answered');
    primary.rule = () => false;
    await session.ask('C');

    expect(getRoles(primary.requests.at(-1))).toBe('user assistant tool user assistant user');
  });

  test('a run that it refuses waits for the primary, and does not ask it again', async () => {
    const [session, primary, fallback] = await createSession(() => createError(503), refuseText('BAD', FILTER_ERROR));
    await session.ask('BAD');
    await session.executeRun();
    primary.rule = () => false;
    await session.executeRun();

    expect([session.getOutcome('BAD'), session.getEventsByType('run.delayed').length]).toEqual(['answered', 2]);
    expect(fallback.requests).toHaveLength(1);
  });
});

describe('a reported prompt size far below what was sent', () => {
  const countTokens = (body) => Math.ceil(JSON.stringify(body.messages).length / 4);
  const texts = ['a', 'b', 'c', 'd', 'e', 'f'].map((letter) => letter.repeat(10_000));

  test('compacts to the real window, which is remembered', async () => {
    const [session, provider] = await createSession((body) =>
      formatReply({ prompt_tokens: Math.min(countTokens(body), 4096), completion_tokens: 1 }),
    );
    for (const text of texts.slice(0, 3)) await session.ask(text);
    expect(session.getEventsByType('history.repaired')).toMatchObject([{ windowTokens: 4096 }]);
    expect(countTokens(provider.requests.at(-1))).toBeLessThan(4096);
    provider.requests.length = 0;

    for (const text of texts.slice(3)) expect(await session.ask(text)).toBe('answered');
    expect(Math.max(...provider.requests.map(countTokens))).toBeLessThan(4096);
  });

  test('sends no probe if the reported size is too small to be a window', async () => {
    const [session, provider] = await createSession(() => formatReply({ prompt_tokens: 10, completion_tokens: 1 }));

    expect(await countRequests(provider, () => session.ask(texts[0]))).toBe(1);
  });

  test.each([
    ['no usage', () => undefined],
    ['cache reads', (body) => ({ prompt_tokens: 1200, prompt_tokens_details: { cached_tokens: countTokens(body) } })],
    ['only uncached tokens', ({ messages }) => ({ prompt_tokens: countTokens({ messages: messages.slice(-1) }) })],
  ])('changes nothing for a provider that reports %s', async (_, getUsage) => {
    const [session] = await createSession((body) => formatReply(getUsage(body)));
    for (const text of texts) await session.ask(text);

    expect(session.history).toEqual(texts.flatMap((text) => [text, 'ok']));
  });
});
