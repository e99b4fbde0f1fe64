import { once } from 'node:events';
import { connect } from 'node:net';
import { loadAccounts, loadAdapters, findUnknownRoleError, type Account } from '#libs/channels';
import { formatOutletName, type Config, type WebhookConfig } from '#libs/config';
import {
  CHECK_TIMEOUT_MS,
  createFailResult,
  createOkResult,
  createWarnResult,
  runCheck,
  type CheckResult,
  type Finding,
} from './finding.js';

/** The minimum of the Standard Webhooks specification. The schema accepts less, as 0.1.0 did. */
const MIN_SECRET_BYTES = 24;

export async function checkChannels(config: Config): Promise<Finding[]> {
  const botChecks = (await loadAccounts(config)).map((account) =>
    runCheck(
      `channel ${account.name}`,
      () => checkBot(account, config),
      (errorMessage) => suggestFix(errorMessage, account),
    ),
  );
  const webhookChecks = config.channels.webhook.map((webhook) =>
    runCheck(
      `channel ${formatOutletName('webhook', webhook)}`,
      () => checkWebhook(webhook),
      () => 'Start the endpoint, or correct channels.webhook.url.',
    ),
  );
  const adapterChecks = config.channels.adapters.module
    ? [
        runCheck(
          'channel adapters',
          () => checkAdapters(config),
          () => 'Correct channels.adapters or its module.',
        ),
      ]
    : [];
  return (await Promise.all([...botChecks, ...adapterChecks, ...webhookChecks])).flat();
}

/** Chat SDK has no call that checks an adapter's credentials. */
async function checkAdapters(config: Config): Promise<CheckResult> {
  const { adapters } = config.channels;
  const names = [...(await loadAdapters(adapters)).keys()];
  const roleError = Object.entries(adapters.bots)
    .map(([channel, bot]) => findUnknownRoleError({ channel, config: bot }, config))
    .find(Boolean);
  if (roleError) return createFailResult(roleError, 'Add that role, or name another.');
  return createOkResult(`The module exports ${names.join(', ')}. Credentials are not checked.`);
}

async function checkBot(account: Account, config: Config): Promise<CheckResult> {
  const roleError = findUnknownRoleError(account, config);
  if (roleError) return createFailResult(roleError, 'Add that role, or name another.');
  const { name } = await account.callPlatform((platform) => platform.getBotUser());
  if (account.config.allowFrom.length > 0) return createOkResult(`It is the bot ${name}.`);
  return createWarnResult(
    `It is the bot ${name}, and nobody may write to it.`,
    `Add ids to channels.${account.channel}.allowFrom. Write to the running bot, and its log names yours.`,
  );
}

const suggestFix = (errorMessage: string, { channel }: Account): string =>
  errorMessage.includes('got no response')
    ? `Check that channels.${channel}.apiRoot can be reached from this machine.`
    : `Set channels.${channel}.${channel === 'slack' ? 'botToken' : 'token'} to the bot's current token.`;

async function checkWebhook(webhook: WebhookConfig): Promise<CheckResult> {
  const connectionResult = await checkTcpConnection(webhook);
  const byteCount = Buffer.from(webhook.secret.replace(/^whsec_/, ''), 'base64').length;
  if (byteCount >= MIN_SECRET_BYTES) return connectionResult;
  return createWarnResult(
    `Its secret has ${byteCount} bytes, and Standard Webhooks requires at least ${MIN_SECRET_BYTES}.`,
    'Set channels.webhook.secret to the output of: echo whsec_$(openssl rand -base64 32)',
  );
}

/** Sends no HTTP request, because the endpoint could treat it as a delivery. */
async function checkTcpConnection({ url }: WebhookConfig): Promise<CheckResult> {
  const { host, hostname, port, protocol } = new URL(url);
  const socket = connect({
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || (protocol === 'https:' ? 443 : 80)),
    timeout: CHECK_TIMEOUT_MS,
  });
  socket.on('timeout', () => socket.destroy(new Error('timed out')));
  try {
    await once(socket, 'connect');
    return createOkResult(`${host} accepts connections.`);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot connect to ${host}: ${code ?? message}.`);
  } finally {
    socket.destroy();
  }
}
