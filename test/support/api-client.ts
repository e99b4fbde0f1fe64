export interface ApiResponse<Body> {
  status: number;
  headers: Headers;
  body: Body;
}

/** JSON over HTTP, to each replica in turn. */
export class ApiClient {
  /** Sent with every request. */
  headers: Record<string, string>;
  readonly #urls: () => string[];
  #turn = 0;

  constructor(urls: () => string[], headers: Record<string, string> = {}) {
    this.#urls = urls;
    this.headers = headers;
  }

  getNextUrl(): string {
    const urls = this.#urls();
    return urls[this.#turn++ % urls.length]!;
  }

  async sendRequest<Body>(method: string, path: string, body?: unknown): Promise<ApiResponse<Body>> {
    const response = await fetch(this.getNextUrl() + path, {
      method,
      headers: { ...(body !== undefined && { 'content-type': 'application/json' }), ...this.headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(40_000),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: (text && JSON.parse(text)) as Body };
  }
}

export function getBody<Body>({ status, body }: ApiResponse<Body>, expected: number): Body {
  if (status !== expected) throw new Error(`Expected ${expected}, got ${status}: ${JSON.stringify(body)}`);
  return body;
}
