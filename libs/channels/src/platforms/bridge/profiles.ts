// What Chat SDK's interface does not say about a platform.
import type { MarkupRules } from '../../text/rich-text.js';
import type { ChatMessage } from '../platform.js';
import { markdownRules, whatsAppRules } from './markup.js';
import { refineTeamsMessage } from './teams-message.js';
import { refineWhatsAppMessage } from './whatsapp-message.js';

export interface PlatformProfile {
  maxMessageChars: number;
  /** An approval that is longer has no buttons. Its text names the commands. */
  maxCardChars: number;
  /** Undefined if it is not known. */
  canEdit?: boolean;
  markupRules: MarkupRules;
  /** Whether the rendered text bypasses the adapter's markdown converter. */
  postsRawText: boolean;
  typingIntervalMs: number;
  /** Without it no file is sent, because an adapter may discard one and report no error. */
  outboundFiles?: { maxBytes: number; mediaTypes?: string[] };
  /** Adds what only the platform's own payload has. */
  refineMessage?(message: ChatMessage, payload: unknown): ChatMessage;
}

const DEFAULT_PROFILE: PlatformProfile = {
  maxMessageChars: 2000,
  maxCardChars: 0,
  markupRules: markdownRules,
  postsRawText: false,
  typingIntervalMs: 5000,
};

const PROFILES = new Map<string, Partial<PlatformProfile>>([
  [
    'teams',
    {
      // At three bytes each, still under 28 KB.
      maxMessageChars: 8000,
      maxCardChars: 8000,
      canEdit: true,
      // The adapter's converter drops escapes.
      postsRawText: true,
      // The adapter sends a data URI, which Teams supports only for pictures.
      outboundFiles: { maxBytes: 1_000_000, mediaTypes: ['image/png', 'image/jpeg', 'image/gif'] },
      refineMessage: refineTeamsMessage,
    },
  ],
  [
    'whatsapp',
    {
      maxMessageChars: 4096,
      // The adapter would truncate the arguments that are to be approved.
      maxCardChars: 1024,
      canEdit: false,
      markupRules: whatsAppRules,
      postsRawText: true,
      typingIntervalMs: 20_000,
      outboundFiles: { maxBytes: 100 * 1024 * 1024 },
      refineMessage: refineWhatsAppMessage,
    },
  ],
]);

export const getProfile = (adapterName: string): PlatformProfile => ({
  ...DEFAULT_PROFILE,
  ...PROFILES.get(adapterName),
});
