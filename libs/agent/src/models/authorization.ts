import { unescape } from 'node:querystring';

/** The `Authorization` header for a model: `apiKey`, or else the credentials in its URL. */
export function getAuthorizationHeader({ username, password }: URL, apiKey?: string): string | undefined {
  if (apiKey) return `Bearer ${apiKey}`;
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}`;
}
