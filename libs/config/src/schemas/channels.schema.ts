import { z } from 'zod';
import { httpUrl, milliseconds, createSection, jsonSchemaOverrides, normalizedName } from './fields.js';
import { formatIssueMessage } from '../format-issues.js';

const ACCOUNT_NAME = /^[a-z0-9_-]{1,40}$/;
const BRIDGED_CHANNEL_NAME = /^(?!webhook|(telegram|slack|discord)$)[a-z0-9_-]{1,40}$/;
const PLACEHOLDERS = /\{(channel|account|chat|thread)\}/g;
const HOUR_MS = 3_600_000;

const text = z.string().trim().min(1);
const createSecret = (pattern: RegExp, expected: string): z.ZodString =>
  z.string().trim().regex(pattern, `expected ${expected}`);
const token = createSecret(/^[!-~]+$/, 'a token with no spaces');
const createApiRoot = (defaultUrl: string): z.ZodDefault<z.ZodType<string, string>> =>
  httpUrl.transform((url) => url.replace(/\/+$/, '')).default(defaultUrl);
/** Telegram's ids are often written as numbers. Discord's are too long for that, and must be quoted. */
const id = z.preprocess(
  (value: string | number) => (Number.isSafeInteger(value) ? String(value) : value),
  text.toLowerCase(),
);
jsonSchemaOverrides.set(id, z.union([text, z.int()]));

const account = text.toLowerCase().regex(ACCOUNT_NAME, 'expected up to 40 letters, digits, "-" and "_"').optional();

const botShape = {
  account,
  allowFrom: z.array(id).default([]),
  /** A sender's or chat's id, and its role in `access.roles`. */
  roles: z.record(id, text).default({}),
  session: text
    .max(100)
    .refine(
      (template) => !/[{}]|^\.\.?$/.test(template.replace(PLACEHOLDERS, 'x')),
      'expected a session key, in which {channel}, {account}, {chat} and {thread} are filled in',
    )
    .optional(),
  streaming: z.boolean().default(true),
  /** How many earlier lines of a group or thread come with a message to the bot. */
  groupHistory: z.int().min(0).max(200).default(30),
};

const telegram = z.strictObject({
  token: createSecret(/^\d+:[\w-]+$/, 'a token from BotFather, which is digits, a colon and letters'),
  apiRoot: createApiRoot('https://api.telegram.org'),
  webhook: z
    .strictObject({ url: httpUrl, secret: createSecret(/^[\w-]{16,256}$/, '16 to 256 letters, digits, "-" and "_"') })
    .optional(),
  ...botShape,
});

const slack = z
  .strictObject({
    botToken: token,
    signingSecret: token.optional(),
    appToken: token.optional(),
    apiRoot: createApiRoot('https://slack.com/api'),
    ...botShape,
  })
  .refine(
    ({ signingSecret, appToken }) => signingSecret ?? appToken,
    'needs signingSecret for the Events API, or appToken for Socket Mode',
  );

const discord = z.strictObject({ token, apiRoot: createApiRoot('https://discord.com/api'), ...botShape });

const webhook = z.strictObject({
  account,
  url: httpUrl,
  secret: createSecret(/^(whsec_)?[A-Za-z0-9+/]{16,}={0,2}$/, '"whsec_" and 16 or more characters of base64'),
  channels: z.array(text.toLowerCase()).default(['webhook']),
  /** The only tenants whose keys may use it. */
  tenants: z.array(normalizedName).min(1).optional(),
  /** Its receiver tells tenants apart, so several may use one route. */
  shareRoutes: z.boolean().default(false),
});

/** A channel that a Chat SDK adapter serves. Its name identifies it, so it has no `account`. */
const bridgedBot = z.strictObject({ ...botShape, streaming: z.boolean().optional() }).omit({ account: true });

// The inferred type would be invalid in a declaration file, because `module` does not fit the index signature.
type AdaptersSchema = z.ZodPrefault<
  z.ZodType<
    { module: string | undefined; bots: Record<string, BridgedBotConfig> },
    { module?: string; [adapter: string]: z.input<typeof bridgedBot> | string | undefined }
  >
>;

const adapters: AdaptersSchema = z
  .object({ module: text.optional() })
  .catchall(bridgedBot)
  .transform(({ module, ...bots }) => ({ module, bots: bots as Record<string, BridgedBotConfig> }))
  .superRefine(({ module, bots }, context) => {
    const addIssue = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    const names = Object.keys(bots);
    if (module === undefined && names.length > 0) addIssue(['module'], 'is missing');
    // A process without the channels role needs the names, and does not load the module.
    if (module !== undefined && names.length === 0)
      addIssue([], 'needs a key beside `module` for each adapter that it exports, as in teams: { allowFrom: [] }');
    for (const name of names) {
      if (!BRIDGED_CHANNEL_NAME.test(name))
        addIssue([name], 'expected up to 40 lower-case letters, digits, "-" and "_", and no built-in channel');
    }
  })
  .prefault({});

/** One account, or a list of them. A union of the two would report an issue without its key. */
function createAccountList<Account extends z.ZodType<{ account?: string }>>(
  accountSchema: Account,
): z.ZodPrefault<z.ZodType<z.output<Account>[], z.input<Account> | z.input<Account>[]>> {
  const listSchema = z
    .array(accountSchema)
    .refine(
      (entries) => new Set(entries.map((entry) => entry.account)).size === entries.length,
      'each needs its own `account` name',
    );
  const inputSchema = z.custom<z.input<Account> | z.input<Account>[]>();
  jsonSchemaOverrides.set(inputSchema, z.union([accountSchema, listSchema]));
  return inputSchema
    .transform((value, context): z.output<Account>[] => {
      const { data, error } = (Array.isArray(value) ? listSchema : accountSchema).safeParse(value, {
        error: formatIssueMessage,
      });
      if (!error) return Array.isArray(data) ? data : [data];
      context.issues.push(...(error.issues as z.core.$ZodRawIssue[]));
      return z.NEVER;
    })
    .prefault([]);
}

export const channelsSchema = createSection({
  telegram: createAccountList(telegram),
  slack: createAccountList(slack),
  discord: createAccountList(discord),
  webhook: createAccountList(webhook),
  adapters,
  giveUpAfterMs: milliseconds.default(HOUR_MS),
});

export type TelegramConfig = z.output<typeof telegram>;
export type SlackConfig = z.output<typeof slack>;
export type DiscordConfig = z.output<typeof discord>;
export type WebhookConfig = z.output<typeof webhook>;
export type BridgedBotConfig = z.output<typeof bridgedBot> & { account?: undefined };
export type BotConfig = TelegramConfig | SlackConfig | DiscordConfig | BridgedBotConfig;
