import assert from 'node:assert/strict';
import { createParser } from 'eventsource-parser';
import { request } from 'undici';
import { createReplyChunks, WORKLOADS } from './workload.mjs';

export const REPLY = createReplyChunks(WORKLOADS.minimal).join('');

/** A GET, or a request with the body `json`. */
export async function requestJson(url: string, json?: object, method = 'POST') {
  const postOptions = json && {
    method,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(json),
  };
  const { statusCode, body } = await request(url, postOptions);
  const text = await body.text();
  if (statusCode >= 300) throw new Error(`${url} answered ${statusCode}: ${text}`);
  return text ? JSON.parse(text) : undefined;
}

export const postMessage = (api: string, key: string, message: object) =>
  requestJson(`${api}/v1/sessions/${key}/messages`, message);

/** Posts a message and returns its reply. */
export async function postAndWait(api: string, key: string, message: object): Promise<string> {
  const result = await requestJson(`${api}/v1/sessions/${key}/messages?wait=true`, message);
  assert.equal(result.status, 'answered', result.notice?.text);
  return result.reply.text;
}

/** The standard run: a model call, a tool, and a reply of 20 chunks. */
export async function executeStandardRun(
  api: string,
  key: string,
  message: object = { text: 'look it up' },
): Promise<void> {
  assert.equal(await postAndWait(api, key, message), REPLY);
}

export const getEvents = async (api: string, key: string, after = 0) =>
  (await requestJson(`${api}/v1/sessions/${key}/events?after=${after}&limit=1000`)).events;

/** Resolves once the stream is open. When `isLast` returns true, the stream closes and `done` resolves. */
export async function openEventStream(api: string, key: string, isLast: (type: string, data: string) => boolean) {
  const { statusCode, body } = await request(`${api}/v1/sessions/${key}/events`, {
    headers: { accept: 'text/event-stream' },
  });
  assert.equal(statusCode, 200);
  const readEvents = async () => {
    let isDone = false;
    const parser = createParser({ onEvent: ({ event, data }) => (isDone ||= isLast(event!, data)) });
    const decoder = new TextDecoder();
    for await (const bytes of body) {
      parser.feed(decoder.decode(bytes, { stream: true }));
      if (isDone) return;
    }
    throw new Error(`The stream of ${key} ended early.`);
  };
  return { done: readEvents() };
}
