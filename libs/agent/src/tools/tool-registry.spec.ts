import { getEventListeners } from 'node:events';
import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { ToolRegistry } from './tool-registry.js';

const LIMITS = { timeoutMs: 5000, maxResultChars: 1000 };
const ABORTED = { outcome: 'aborted', text: 'This call was aborted while it ran. It may have taken effect.' };

const createCall = (name, args = '{}') => ({ id: 'c1', name, arguments: args });
const createContext = (signal) => ({
  signal,
  callId: 'c1',
  sessionKey: 's',
  route: { chat: '1' },
  senders: [{ id: 'u' }],
  reportProgress: expect.any(Function),
});

function runTool(execute, { signal = new AbortController().signal, args, ...limits } = {}) {
  const registry = new ToolRegistry([{ name: 't', execute }], { ...LIMITS, ...limits });
  return registry.prepareCall(createCall('t', args), undefined).execute(createContext(signal));
}

describe('before a call', () => {
  const parameters = {
    type: 'object',
    properties: { q: { type: 'string', format: 'order-id' }, size: { enum: ['s', 'm'] } },
    required: ['q'],
    additionalProperties: false,
  };
  const registry = new ToolRegistry(
    [
      { name: 'find', description: 'Find', parameters, idempotent: true, execute() {} },
      { name: 'pay', sequential: true, execute() {} },
    ],
    LIMITS,
  );

  test('equal grants share one array of specs', () => {
    expect(registry.getSpecs(undefined)).toEqual([{ name: 'find', description: 'Find', parameters }, { name: 'pay' }]);
    expect(registry.getSpecs(['pay', 'gone'])).toEqual([{ name: 'pay' }]);
    expect(registry.getSpecs([])).toEqual([]);
    expect(registry.getSpecs(['pay', 'find'])).toBe(registry.getSpecs(['find', 'pay']));
  });

  test('tool options default to false', () => {
    expect(['find', 'pay', 'gone'].map((name) => registry.getToolOptions(name))).toEqual([
      { idempotent: true, sequential: false },
      { idempotent: false, sequential: true },
      { idempotent: false, sequential: false },
    ]);
  });

  const notRun = '"find" was not run. The arguments';
  const misfit = `${notRun} do not fit the schema: arguments`;
  test.each([
    ['constructor', '{}', 'There is no tool named "constructor". Tools: find.'],
    ['pay', '{}', 'This run is not allowed to use "pay".'],
    ['find', '{"q":', expect.stringContaining(`${notRun} are not valid JSON, or were cut off: `)],
    ['find', '[]', `${notRun} must be a JSON object.`],
    ['find', '', `${misfit} must have required property 'q'.`],
    ['find', '{"q":1}', `${misfit}/q must be string.`],
    ['find', '{"q":"","x":1}', `${misfit} must NOT have additional properties ("x").`],
    ['find', '{"q":"","size":"l"}', `${misfit}/size must be equal to one of the allowed values (["s","m"]).`],
  ])('refuses %s(%s)', (name, args, text) => {
    expect(registry.prepareCall(createCall(name, args), ['find'])).toEqual({ rejection: { outcome: 'error', text } });
  });

  test('tools whose schemas share an $id are each checked by their own', () => {
    const tools = ['a', 'b'].map((name) => ({ name, parameters: { $id: 'args', required: [name] }, execute() {} }));
    const shared = new ToolRegistry(tools, LIMITS);
    expect(['a', 'b'].map((name) => 'rejection' in shared.prepareCall(createCall(name, '{"a":1}')))).toEqual([
      false,
      true,
    ]);
  });

  test('arguments nest 64 levels at most', () => {
    const prepareNestedCall = (levels) =>
      registry.prepareCall(createCall('pay', `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`));
    const rejection = {
      outcome: 'error',
      text: '"pay" was not run. The arguments are nested more than 64 levels deep.',
    };
    expect([64, 65, 100_000].map((levels) => prepareNestedCall(levels).rejection)).toEqual([
      undefined,
      rejection,
      rejection,
    ]);
  });

  test.each([
    ['http://json-schema.org/draft-07/schema#', { items: [{ type: 'number' }] }],
    ['https://json-schema.org/draft/2019-09/schema', { items: [{ type: 'number' }] }],
    ['https://json-schema.org/draft/2020-12/schema', { prefixItems: [{ type: 'number' }] }],
  ])('checks a recursive schema in %s', ($schema, pair) => {
    const tool = { name: 't', parameters: { $schema, properties: { pair, next: { $ref: '#' } } }, execute() {} };
    expect(
      new ToolRegistry([tool], LIMITS).prepareCall(createCall('t', '{"next":{"pair":["x"]}}')).rejection.text,
    ).toMatch(/arguments\/next\/pair\/0 must be number\.$/);
  });
});

describe('results', () => {
  test('the tool gets its arguments and context, and leaves no listener behind', async () => {
    const { signal } = new AbortController();
    const execute = jest.fn();
    await runTool(execute, { signal, args: ' ' });
    expect(execute.mock.calls).toEqual([
      [{}, { ...createContext(expect.any(AbortSignal)), attach: expect.any(Function) }],
    ]);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test.each([
    ['text', 'text'],
    [{ a: [1] }, '{"a":[1]}'],
    [null, 'null'],
    [undefined, '(no output)'],
  ])('%j becomes %j', async (value, text) => {
    expect(await runTool(async () => value)).toEqual({ outcome: 'ok', text });
  });

  test.each([
    [new Error('no such order'), 'no such order'],
    ['text', 'text'],
    [{ code: 7 }, '{ code: 7 }'],
    [undefined, 'undefined'],
  ])('throwing %j is an error result', async (thrown, text) => {
    const execute = () => {
      throw thrown;
    };
    expect(await runTool(execute)).toEqual({ outcome: 'error', text: `The tool failed: ${text}` });
  });

  test('a value with no JSON form says that the tool did run', async () => {
    expect(await runTool(() => 1n)).toEqual({
      outcome: 'error',
      text: 'The tool ran, but its result is not JSON: Do not know how to serialize a BigInt',
    });
  });

  test('a long result is truncated between characters, with a note', async () => {
    const texts = fc.string({ unit: fc.constantFrom('a', '😀'), maxLength: 12 });
    const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 12 }), async (whole, maxResultChars) => {
      const characters = Array.from(whole);
      while (characters.join('').length > maxResultChars) characters.pop();
      const kept = characters.join('');
      const note = kept === whole ? '' : `\n[Cut: these are the first ${kept.length} of ${whole.length} characters.]`;
      expect(await runTool(() => whole, { maxResultChars })).toEqual({ outcome: 'ok', text: kept + note });
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe('timeouts and aborts', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  function startTool() {
    const controller = new AbortController();
    const tool = { abort: () => controller.abort() };
    const execute = (_, context) => new Promise((resolve, reject) => Object.assign(tool, { context, resolve, reject }));
    void runTool(execute, { signal: controller.signal }).then((result) => (tool.result = result));
    return tool;
  }

  test('a timeout aborts the signal and gives an error', async () => {
    const tool = startTool();
    await jest.advanceTimersByTimeAsync(4999);
    expect([tool.result, tool.context.signal.aborted]).toEqual([undefined, false]);
    await jest.advanceTimersByTimeAsync(1);
    expect(tool.result).toEqual({
      outcome: 'error',
      text: 'The call timed out after 5000 ms. It may have taken effect.',
    });
    expect(tool.context.signal.reason.name).toBe('TimeoutError');
  });

  test('a tool that ignores an abort is abandoned after one second, even past its timeout', async () => {
    const tool = startTool();
    await jest.advanceTimersByTimeAsync(4500);
    tool.abort();
    await jest.advanceTimersByTimeAsync(999);
    expect([tool.result, tool.context.signal.aborted]).toEqual([undefined, true]);
    await jest.advanceTimersByTimeAsync(1);
    expect(tool.result).toEqual(ABORTED);
    tool.reject(new Error('late'));
  });

  test.each([
    ['reject', ABORTED],
    ['resolve', { outcome: 'ok', text: 'paid' }],
  ])('a tool that ends by %s within that second', async (end, result) => {
    const tool = startTool();
    tool.abort();
    tool[end]('paid');
    await jest.advanceTimersByTimeAsync(0);
    expect([tool.result, jest.getTimerCount()]).toEqual([result, 0]);
  });

  test('nothing starts after an abort', async () => {
    const execute = jest.fn();
    expect((await runTool(execute, { signal: AbortSignal.abort() })).outcome).toBe('skipped');
    expect(execute).not.toHaveBeenCalled();
  });
});
