import type { SharedV4ProviderOptions } from '@ai-sdk/provider';

/**
 * An element of `Reasoning.data`: a block of an assistant message, in the provider's order, with its signature in
 * `signed`. The message holds the text and the calls, so a text block stores only its length, and calls are matched by
 * index.
 */
export type StoredBlock = { signed?: SharedV4ProviderOptions } & (
  { type: 'reasoning'; text: string } | { type: 'text'; length: number } | { type: 'call' }
);
