import { findToolsRequiringApproval } from './approval.js';

const names = ['refund', 'refunds', 'crm__get', 'crm__set'];

it('matches full names and prefixes', () =>
  expect([...findToolsRequiringApproval(names, { approval: ['refund', 'crm__*'] })]).toEqual([
    'refund',
    'crm__get',
    'crm__set',
  ]));

it.each(['Refund', 'crn__*'])('stops the start for %s, which would guard nothing', (entry) =>
  expect(() => findToolsRequiringApproval(names, { approval: [entry] })).toThrow(
    `tools.approval: "${entry}" names no tool.`,
  ),
);
