import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from './listen.ts';
import { RequestQueue } from './request-queue.ts';

const API_KEY = 'sk-transcription-0123456789';
const MODEL_NAME = 'whisper-1';
const FILE_NAME_PATTERN = /\.(flac|m4a|mp3|mp4|mpeg|mpga|ogg|wav|webm)$/;

export class TranscriptionRequest {
  isAborted = false;
  readonly #response: ServerResponse;

  constructor(response: ServerResponse) {
    this.#response = response;
    response.on('close', () => (this.isAborted = !response.writableEnded));
  }

  sendTranscript(text: string): void {
    this.#response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ text }));
  }

  /** The body echoes the API key, as some providers' do. */
  sendError(status: number, headers: Record<string, string> = {}): void {
    const body = JSON.stringify({ error: { message: `Failed for ${API_KEY}` } });
    this.#response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(body);
  }

  dropConnection(): void {
    this.#response.destroy();
  }
}

/** OpenAI's `/audio/transcriptions`. Each request waits in the queue of its audio until the test responds. */
export class TranscriptionServer {
  readonly violations: string[] = [];
  readonly config = { baseUrl: '', name: MODEL_NAME, apiKey: API_KEY, options: { language: 'en' } };
  readonly #queues = new Map<string, RequestQueue<TranscriptionRequest>>();
  readonly #server = createServer((request, response) => {
    this.#handleRequest(request, response).catch((error: unknown) => {
      this.violations.push(String(error));
      response.writeHead(400).end();
    });
  });

  async start(): Promise<void> {
    this.config.baseUrl = `http://127.0.0.1:${await listenOnLoopback(this.#server)}/v1/`;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  getQueue(audio: Buffer): RequestQueue<TranscriptionRequest> {
    return this.#queues.getOrInsertComputed(audio.toString('base64'), () => new RequestQueue('transcription request'));
  }

  async #handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url, headers } = request;
    if (method !== 'POST' || url !== '/v1/audio/transcriptions') throw new Error(`Unknown route ${method} ${url}`);
    if (headers.authorization !== `Bearer ${API_KEY}`) throw new Error('Wrong authorization header');
    const body = new Response(await buffer(request), { headers: { 'content-type': headers['content-type']! } });
    const { file, ...fields } = Object.fromEntries(await body.formData());
    if (JSON.stringify(fields) !== JSON.stringify({ model: MODEL_NAME, response_format: 'json', language: 'en' }))
      throw new Error(`Unexpected fields ${JSON.stringify(fields)}`);
    if (!(file instanceof File) || !FILE_NAME_PATTERN.test(file.name)) throw new Error('Unsupported file format');

    const audio = Buffer.from(await file.arrayBuffer());
    const transcriptionRequest = new TranscriptionRequest(response);
    const isSilentWav = file.name.endsWith('.wav') && audio.subarray(44).every((byte) => byte === 0);
    if (isSilentWav) transcriptionRequest.sendTranscript('');
    else this.getQueue(audio).addItem(transcriptionRequest);
  }
}
