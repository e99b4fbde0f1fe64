import { hash } from 'node:crypto';
import { AwsClient } from 'aws4fetch';
import { getProxyDispatcher } from '#libs/common';
import type { Config } from '#libs/config';
import type { BlobStore } from './blob-store.js';

type BucketConfig = NonNullable<NonNullable<Config['archive']>['s3']>;

const REQUEST_TIMEOUT_MS = 60_000;
const MAX_RETRIES = 3;

/** A bucket of S3, or of an S3-compatible server. */
export class S3BlobStore implements BlobStore {
  private readonly client: AwsClient;
  private readonly url: string;
  private readonly keyPrefix: string;

  constructor({ url, prefix, ...credentials }: BucketConfig) {
    this.client = new AwsClient({ ...credentials, service: 's3', retries: MAX_RETRIES });
    this.url = url.replace(/\/?$/, '/');
    this.keyPrefix = prefix.replace(/[^/]$/, '$&/');
  }

  async putFile(file: string, bytes: Buffer): Promise<void> {
    // The server rejects a body that does not match this digest.
    const headers = { 'x-amz-content-sha256': hash('sha256', bytes) };
    await this.sendRequest(this.keyPrefix + file, { method: 'PUT', headers, body: bytes as Buffer<ArrayBuffer> });
  }

  getFile(file: string): Promise<Buffer> {
    return this.sendRequest(this.keyPrefix + file);
  }

  async deleteFile(file: string): Promise<void> {
    await this.sendRequest(this.keyPrefix + file, { method: 'DELETE' });
  }

  /** Names hold nothing that XML escapes, and one session's files fit in one page. */
  async listFiles(prefix: string): Promise<string[]> {
    const page = await this.sendRequest(`?list-type=2&prefix=${encodeURIComponent(this.keyPrefix + prefix)}`);
    return [...page.toString().matchAll(/<Key>(.+?)<\/Key>/g)].map(([, name]) => name!.slice(this.keyPrefix.length));
  }

  private async sendRequest(path: string, init: RequestInit = {}): Promise<Buffer> {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const response = await this.client
      .fetch(this.url + path, { ...init, signal, redirect: 'manual', dispatcher: getProxyDispatcher() } as RequestInit)
      .catch((error: Error) => {
        throw new Error(`The bucket is unreachable: ${((error.cause ?? error) as Error).message}`);
      });
    const body = Buffer.from(await response.arrayBuffer());
    if (response.ok) return body;
    // The rest of an error can quote the request's signature.
    const code = /<Code>(\w+)</.exec(body.toString())?.[1] ?? response.statusText;
    throw new Error(`The bucket returned HTTP ${response.status} ${code}.`);
  }
}
