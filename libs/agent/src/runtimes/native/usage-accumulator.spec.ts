import { UsageAccumulator } from './usage-accumulator.js';

const usage = { inputTokens: 10, outputTokens: 1 };

test("each model's usage is taken or recorded exactly once", () => {
  const recorded = [];
  const accumulator = new UsageAccumulator({ recordUsage: (...args) => recorded.push(args) });
  for (const model of ['main', 'main', 'spare']) accumulator.addResponse({ usage, model });
  expect(accumulator.takeUsage()).toEqual({ usage, model: 'spare' });

  accumulator.addResponse({ usage, model: 'abandoned' });
  accumulator[Symbol.dispose]();
  expect(recorded).toEqual([
    [{ inputTokens: 20, outputTokens: 2 }, 'main'],
    [usage, 'abandoned'],
  ]);
});
