// A client of OpenAI's `/audio/transcriptions`.
import { fetchWithProxy, ProxyError } from '#libs/common';
import type { TranscriptionConfig } from '#libs/config';
import { RunFailedError } from '../../runtime.js';
import { getAuthorizationHeader } from '../authorization.js';
import { createConnectionError, createStatusError, MAX_ERROR_BODY_CHARS } from '../http-errors.js';
import { createUnreadableResponseError, MAX_RESPONSE_CHARS } from '../response-limits.js';

export interface Audio {
  mediaType: string;
  data: Buffer;
}

/** OpenAI takes the format from the file name's extension. Any other subtype is its own extension. */
const EXTENSIONS = new Map([
  ['mpeg', 'mp3'],
  ['mp4', 'm4a'],
  ['opus', 'ogg'],
  ['wave', 'wav'],
  ['vnd.wave', 'wav'],
]);

/** Makes one attempt. Rejects with a `RunFailedError`, which is a `RetryableModelError` if the failure is transient. */
export async function transcribeAudio(config: TranscriptionConfig, audio: Audio, signal: AbortSignal): Promise<string> {
  const { response, body } = await sendRequest(config, audio, signal).catch((error: Error) => {
    signal.throwIfAborted();
    const code = error.name === 'TimeoutError' ? 'ETIMEDOUT' : (error.cause as NodeJS.ErrnoException | undefined)?.code;
    throw createConnectionError(error instanceof ProxyError ? error : Object.assign(new Error(), { code }));
  });
  const { ok, status, headers } = response;
  if (!ok) throw createStatusError(status, body.slice(0, MAX_ERROR_BODY_CHARS), Object.fromEntries(headers));
  const text = parseText(body);
  if (text !== undefined) return text;
  if (headers.get('content-type')?.includes('json') && body.length <= MAX_RESPONSE_CHARS)
    throw createUnreadableResponseError();
  throw new RunFailedError('The configured base URL did not answer with a transcript.', 'model-refused', { status });
}

async function sendRequest(
  { baseUrl, name, apiKey, headers, options = {}, timeoutMs }: TranscriptionConfig,
  { mediaType, data }: Audio,
  signal: AbortSignal,
): Promise<{ response: Response; body: string }> {
  const url = new URL(baseUrl);
  const authorization = getAuthorizationHeader(url, apiKey);
  const subtype = mediaType.replace(/^audio\/(x-)?/, '');
  const form = new FormData();
  form.set('model', name);
  form.set('response_format', 'json');
  for (const [field, value] of Object.entries(options)) form.set(field, String(value));
  const file = new Blob([data as Buffer<ArrayBuffer>], { type: mediaType });
  form.set('file', file, `audio.${EXTENSIONS.get(subtype) ?? subtype}`);

  const path = `${url.pathname.replace(/\/+$/, '')}/audio/transcriptions`;
  const response = await fetchWithProxy(`${url.origin}${path}${url.search}`, {
    method: 'POST',
    headers: { ...(authorization && { authorization }), ...headers },
    body: form,
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
  });
  let body = '';
  for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    body += chunk;
    if (body.length > MAX_RESPONSE_CHARS) break;
  }
  return { response, body };
}

function parseText(body: string): string | undefined {
  try {
    const { text } = JSON.parse(body) as { text?: unknown };
    return typeof text === 'string' ? text : undefined;
  } catch {
    return undefined;
  }
}
