import { findOutletName, getOutletNames } from './outlets.js';
import { formatIssueMessage, formatIssues } from './format-issues.js';
import { configSchema } from './schemas/config.schema.js';

const endpoint = { url: 'https://a.example', secret: 'whsec_AAAAAAAAAAAAAAAAAAAAAAAA' };
const config = configSchema.parse({
  channels: {
    telegram: [{ token: '1:a' }, { account: 'Support', token: '2:b' }],
    webhook: [endpoint, { ...endpoint, account: 'sms', channels: ['SMS'] }],
  },
});

test('each account is an outlet', () => {
  expect(getOutletNames(config)).toEqual(['telegram', 'telegram.support', 'webhook', 'webhook.sms']);
});

test.each([
  [{ channel: 'telegram', chat: '1' }, true, 'telegram'],
  [{ channel: ' Telegram', account: 'SUPPORT', chat: '1' }, true, 'telegram.support'],
  [{ channel: 'telegram', chat: '1' }, false, undefined],
  [{ channel: 'telegram' }, true, undefined],
  [{ channel: 'telegram', account: 'own-bot', chat: '1' }, true, undefined],
  [{ channel: 'webhook', account: 'any' }, false, 'webhook'],
  [{ channel: 'sms' }, false, 'webhook.sms'],
  [{ channel: 'web' }, true, undefined],
  [undefined, true, undefined],
])('%j, with canUseBots: %s, is delivered by %s', (route, canUseBots, outlet) => {
  expect(findOutletName(config, route, canUseBots)).toBe(outlet);
});

test.each([
  [{ discord: { token: 'a', alowFrom: [] } }, 'channels.discord.alowFrom: unknown key; did you mean "allowFrom"?'],
  [{ telegram: [{ token: '1:a' }, {}] }, 'channels.telegram[1].token: is missing'],
  [{ discord: [{ token: 'a' }, { token: 'b' }] }, 'channels.discord: each needs its own `account` name'],
  [{ slack: { botToken: 'a' } }, 'channels.slack: needs signingSecret for the Events API, or appToken for Socket Mode'],
  [
    { discord: { token: 'a', allowFrom: [2 ** 60] } },
    'channels.discord.allowFrom[0]: Invalid input: expected string, received number',
  ],
])('%j is rejected, naming its key', (channels, problem) => {
  expect(formatIssues(configSchema.safeParse({ channels }, { error: formatIssueMessage }).error!).trim()).toBe(problem);
});
