import { StartError } from './start.error.js';

const MAX_BASE_PATH_CHARS = 200;
const SEGMENT_PATTERN = /^(?!\.\.?$)[\w.~-]+$/;

/** Normalizes `agent` and `/agent/` to `/agent`, and `/` to `''`. `optionName` names the value in the error. */
export function parseBasePath(text: string, optionName: string): string {
  const path = text.trim().replace(/^\//, '');
  if (path === '') return '';
  const segments = path.replace(/\/$/, '').split('/');
  if (path.length < MAX_BASE_PATH_CHARS && segments.every((segment) => SEGMENT_PATTERN.test(segment)))
    return `/${segments.join('/')}`;
  throw new StartError(
    `${optionName} must be a URL path such as /agent, of up to ${MAX_BASE_PATH_CHARS} characters. Its segments may have letters, digits, "_", "-", "~" and ".", and cannot be empty, "." or "..".`,
  );
}

/** Whether a request's `url`, with its query, is at or under `basePath`. */
export function isUnderBasePath(url: string, basePath: string): boolean {
  return url.startsWith(basePath) && ['', '/', '?'].includes(url.charAt(basePath.length));
}
