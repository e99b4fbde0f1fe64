// Settings that are valid, but that can leak or lose data.
import { formatOutletName, getAgentConfigs, getBots, getChannelConfigKey, type Config } from '#libs/config';
import { DEFAULT_AGENT } from '#libs/session';
import { createWarnResult, type CheckResult, type Finding } from './finding.js';

const CODEX_SAFETY_KEY_PATTERN =
  /^(sandbox|approval_policy|features\.|shell_environment_policy|web_search|mcp_servers)/;

export function checkRisks(config: Config, hasToken: boolean): Finding[] {
  const results = [
    ...findAccessRisks(config, hasToken),
    ...findKeyRisks(config),
    ...findBotRisks(config),
    ...findAgentRisks(config),
    ...findDataLossRisks(config),
  ];
  return results.map((result) => ({ check: 'risk', ...result }));
}

function* findAccessRisks({ access }: Config, hasToken: boolean): Generator<CheckResult> {
  if (!hasToken)
    yield createWarnResult(
      'STEERQ_TOKEN is not set, so every program on this machine is the operator.',
      'Set it to the output of `openssl rand -hex 32`.',
    );
  const { commands, tools } = access.roles('default') ?? {};
  if (commands?.includes('approve') || tools?.includes('shell'))
    yield createWarnResult(
      'access.roles.default lists `approve` or `shell`, which grants that to every sender without a role.',
      'Move it to a role that you give to particular senders.',
    );
}

function* findKeyRisks(config: Config): Generator<CheckResult> {
  const keyPrefixes = Object.entries(config.access.keys).map(([name, { prefix }]) => ({
    owner: `access.keys.${name}`,
    prefix,
  }));
  const botPrefixes = getBots(config).map(({ channel, bot }) => {
    const name = formatOutletName(channel, bot);
    return { owner: `the bot ${name}`, prefix: bot.session?.split('{')[0] ?? `${name}:` };
  });
  for (const { owner, prefix } of keyPrefixes) {
    // Two keys have the same prefix while a secret is rotated.
    const otherKeyPrefixes = keyPrefixes.filter((other) => other.prefix !== prefix);
    const exposed = [...otherKeyPrefixes, ...botPrefixes].find((other) => other.prefix.startsWith(prefix));
    if (exposed)
      yield createWarnResult(
        `${owner} can read and steer the sessions of ${exposed.owner}.`,
        'Give each a prefix that ends in a separator, and that no other prefix starts with.',
      );
  }
}

function* findBotRisks(config: Config): Generator<CheckResult> {
  const { access } = config;
  for (const { channel, bot } of getBots(config)) {
    const name = formatOutletName(channel, bot);
    if (bot.allowFrom.includes('*') && !access.roles(bot.roles['*'] ?? 'default')?.tools)
      yield createWarnResult(
        `Anyone may write to the bot ${name}, and have it use every tool.`,
        'List the tools that strangers may use in access.roles.default.tools.',
      );
    if (bot.session !== undefined && !bot.session.includes('{chat}'))
      yield createWarnResult(
        `All chats of the bot ${name} share one history.`,
        `Put {chat} in ${getChannelConfigKey(channel)}.session, unless they may all read it.`,
      );
  }
}

function* findAgentRisks(config: Config): Generator<CheckResult> {
  for (const [name, { runtime, tools }] of getAgentConfigs(config)) {
    const path = name === DEFAULT_AGENT ? '' : `agents.${name}.`;
    if (runtime.workspace)
      yield createWarnResult(
        `With ${path}runtime.workspace, a sender who is granted the shell can read whatever the worker's user can.`,
        'Grant it only to people whom you trust, and run the worker in a container.',
      );
    const overriddenKeys = Object.keys(runtime.config ?? {}).filter((key) => CODEX_SAFETY_KEY_PATTERN.test(key));
    if (overriddenKeys.length > 0)
      yield createWarnResult(
        `${path}runtime.config overrides what Codex may access: ${overriddenKeys.join(', ')}.`,
        'Remove those keys, unless every sender may have that access.',
      );
    for (const [server, { shared }] of Object.entries(tools.mcp)) {
      if (shared)
        yield createWarnResult(
          `All sessions share one connection to ${path}tools.mcp.${server}, and so any state that it keeps.`,
          'Remove `shared`, unless the server keeps none.',
        );
    }
  }
}

function* findDataLossRisks({ redis, messages }: Config): Generator<CheckResult> {
  if (redis.acceptDataLoss)
    yield createWarnResult(
      'With redis.acceptDataLoss, a message is acknowledged even if a crash of Redis would lose it.',
      'Remove it.',
    );
  if (!redis.waitForReplica)
    yield createWarnResult('With redis.waitForReplica off, a failover loses acknowledged messages.', 'Remove it.');
  if (messages.queue.drop !== 'new')
    yield createWarnResult(
      `With messages.queue.drop "${messages.queue.drop}", a full queue evicts accepted messages.`,
      'Use "new", which rejects the new message instead.',
    );
}
