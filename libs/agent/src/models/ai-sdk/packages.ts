import type { JSONObject, LanguageModelV4 } from '@ai-sdk/provider';
import type { Provider } from '#libs/config';
import { removeInferredStatus, unwrapStreamError } from './errors.js';
import { readAnthropicText, readGoogleText, readOpenAiText, type TextReader } from './text-events.js';

export type PackagedProvider = Exclude<Provider, 'openai-compatible'>;

export type RequestForm = 'inline-references';

interface ProviderSettings {
  baseURL: string;
  apiKey: string;
  headers?: Record<string, string>;
  fetch: typeof fetch;
}

interface ProviderPackage {
  createModel(name: string, settings: ProviderSettings): Promise<LanguageModelV4>;
  readText: TextReader;
  /** Options that `model.options` may override. */
  defaultOptions?: JSONObject;
  /** Whether each tool is sent with `strict: false`. */
  hasNonStrictTools?: true;
  /** Whether the API has a flag for a failed tool call. Without one, a package would wrap the result's text. */
  hasToolErrorFlag?: true;
  /** The wording of the rejection that asks for each request form. */
  formPatterns?: Partial<Record<RequestForm, RegExp>>;
  /** Applied to each of the package's errors before it is classified. */
  normalizeError?: (error: unknown) => unknown;
}

export const PROVIDER_PACKAGES: Record<PackagedProvider, ProviderPackage> = {
  anthropic: {
    createModel: async (name, settings) => (await import('@ai-sdk/anthropic')).createAnthropic(settings)(name),
    readText: readAnthropicText,
    defaultOptions: { cacheControl: { type: 'ephemeral' } },
    hasToolErrorFlag: true,
    normalizeError: removeInferredStatus,
  },
  openai: {
    createModel: async (name, settings) => (await import('@ai-sdk/openai')).createOpenAI(settings).responses(name),
    readText: readOpenAiText,
    // The log is the only record, so reasoning is returned encrypted and not as a reference that expires.
    defaultOptions: { store: false },
    // Responses otherwise makes every optional argument required.
    hasNonStrictTools: true,
  },
  google: {
    createModel: async (name, settings) => (await import('@ai-sdk/google')).createGoogle(settings)(name),
    readText: readGoogleText,
    formPatterns: { 'inline-references': /\$ref|\$defs|reference to undefined schema|ref loops/i },
    normalizeError: unwrapStreamError,
  },
};
