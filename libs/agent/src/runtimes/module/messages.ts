// Converts between the log's types and those of `steerq/runtime`.
import { z } from 'zod';
import type { AssistantMessage, HistoryEntry } from '#libs/session';
import { ResponseSizeLimiter } from '../../models/response-limits.js';
import { parseJsonObject } from '../../models/json.js';
import { BLANK_REPLY_TEXT } from '../../models/sanitize.js';
import { normalizeUsage } from '../../models/usage.js';
import type { CallResult, Message, Said } from './public.js';

/** Stored as `Reasoning.model`, so that no model client reads a loop's `data`. */
const LOOP_MODEL_ID = 'module';

const toolCallSchema = z.object({ id: z.string().min(1), name: z.string(), args: z.unknown().optional() });
const assistantMessageSchema = z.strictObject({
  text: z.string().default(''),
  toolCalls: z
    .array(toolCallSchema)
    .refine((calls) => new Set(calls.map(({ id }) => id)).size === calls.length, 'two calls have the same id')
    .default([]),
  usage: z.looseObject({}).optional(),
  data: z.unknown().optional(),
});
const callResultsSchema = z.array(
  z.object({ callId: z.string(), output: z.unknown().optional(), isError: z.boolean().optional() }),
);

export function toLoopMessage(entry: HistoryEntry): Message {
  if (entry.role === 'user') return { role: 'user', text: entry.text, files: entry.files ?? [] };
  if (entry.role === 'tool') {
    const { callId, name, result, files } = entry;
    return { role: 'tool', callId, name, text: result.text, isError: result.outcome !== 'ok', ...(files && { files }) };
  }
  const { text, toolCalls, reasoning } = entry;
  return {
    role: 'assistant',
    text: toolCalls.length > 0 || text.trim() ? text : BLANK_REPLY_TEXT,
    toolCalls: toolCalls.map(({ id, name, arguments: json }) => ({ id, name, args: parseJsonObject(json) ?? {} })),
    data: reasoning?.model === LOOP_MODEL_ID ? JSON.parse(reasoning.data as string) : undefined,
  };
}

/** Everything is copied as text, so that the loop cannot change the history through an object that it keeps. */
export function parseAssistantMessage(message: Said): AssistantMessage {
  const { text, toolCalls, usage, data } = parseArgument('say', assistantMessageSchema, message);
  const sizeLimiter = new ResponseSizeLimiter();
  return {
    text: sizeLimiter.countText(text),
    toolCalls: toolCalls.map(({ id, name, args = {} }) => {
      sizeLimiter.countToolCall();
      return {
        id: sizeLimiter.countText(id),
        name: sizeLimiter.countText(name),
        arguments: sizeLimiter.countText(JSON.stringify(args)),
      };
    }),
    usage: usage && normalizeUsage(usage),
    reasoning:
      data === undefined ? undefined : { model: LOOP_MODEL_ID, data: sizeLimiter.countText(JSON.stringify(data)) },
  };
}

export const parseCallResults = (results: readonly CallResult[]): z.output<typeof callResultsSchema> =>
  parseArgument('endTurn', callResultsSchema, results);

function parseArgument<Schema extends z.ZodType>(method: string, schema: Schema, value: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(value);
  if (error) throw new TypeError(`Bad argument to ${method}(): ${z.prettifyError(error)}`);
  return data as z.output<Schema>;
}
