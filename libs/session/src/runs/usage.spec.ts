import { INITIAL_STATE } from '../state.js';
import { findBudgetViolation, evolveUsage } from './usage.js';

const parseTime = (time) => Date.parse(`2030-01-${time}Z`);
const applyUsage = (...calls) =>
  calls.reduce((state, [time, usage]) => ({ ...state, ...evolveUsage(state, usage, parseTime(time)) }), INITIAL_STATE);

test('each kind of token is summed', () => {
  const state = applyUsage(
    ['01T10:00', { inputTokens: 10, outputTokens: 1, cacheWriteTokens: 8 }],
    ['02T10:00', { inputTokens: 20, outputTokens: 2, cacheReadTokens: 8 }],
  );

  expect(state.usage.total).toEqual({ inputTokens: 30, outputTokens: 3, cacheWriteTokens: 8, cacheReadTokens: 8 });
});

test('the daily budget renews at midnight UTC, and the whole budget never', () => {
  const state = applyUsage(
    ['01T10:00', { inputTokens: 900, outputTokens: 0 }],
    ['02T10:00', { inputTokens: 90, outputTokens: 10 }],
  );

  expect(
    findBudgetViolation(state, { sessionTokensPerDay: 101, sessionTokens: 1001 }, parseTime('02T23:59')),
  ).toBeUndefined();
  expect(findBudgetViolation(state, { sessionTokensPerDay: 100 }, parseTime('02T23:59'))).toBe(
    "This session has used today's budget of 100 tokens. It renews at midnight UTC. Send /retry after that.",
  );
  expect(findBudgetViolation(state, { sessionTokensPerDay: 100 }, parseTime('03T00:00'))).toBeUndefined();
  expect(findBudgetViolation(state, { sessionTokens: 1000 }, parseTime('30T00:00'))).toBe(
    'This session has used its budget of 1000 tokens. Ask the operator to raise it, then send /retry.',
  );
});
