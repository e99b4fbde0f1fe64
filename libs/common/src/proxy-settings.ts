// Decides which requests go through which proxy. Every HTTP client takes that decision from here.
import { BlockList, isIP } from 'node:net';
import { StartError } from './start.error.js';

export interface ProxyServer {
  variable: 'HTTP_PROXY' | 'HTTPS_PROXY';
  /** May contain a password, so it must not be logged. */
  url: URL;
}

export const PROXY_VARIABLE_PATTERN = /^(HTTPS?|ALL|NO)_PROXY$/i;

const LOOPBACK_HOSTS = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0'];

/** Lower case has precedence, as in curl. A blank variable counts as unset. */
const readVariable = (name: string): string | undefined =>
  process.env[name.toLowerCase()]?.trim() || process.env[name]?.trim() || undefined;

/** The configured proxies. An invalid value is a `StartError`. */
export function readProxyServers(): ProxyServer[] {
  return (['HTTPS_PROXY', 'HTTP_PROXY'] as const).flatMap((variable) => readProxyServer(variable) ?? []);
}

/** Returns `undefined` if `target` is to be connected to directly. */
export function selectProxyServer(target: string | URL): ProxyServer | undefined {
  const { protocol, hostname, port } = new URL(target);
  const isSecure = protocol === 'https:' || protocol === 'wss:';
  const proxy = readProxyServer(isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (!proxy) return undefined;
  const targetHost = normalizeHost(hostname);
  const targetPort = port || (isSecure ? '443' : '80');
  return getDirectHosts().some((entry) => matchesEntry(entry, targetHost, targetPort)) ? undefined : proxy;
}

/** The variables that make a child process apply the same rule. */
export function getProxyEnvironment(): Record<string, string> {
  const directHosts = getDirectHosts();
  // Most clients recognise `*` only as the whole value.
  if (directHosts.includes('*')) return { NO_PROXY: '*', no_proxy: '*' };
  const entries = readProxyServers().map(({ variable, url }): [string, string] => [variable, url.href]);
  const fallbackProxy = readVariable('ALL_PROXY');
  if (fallbackProxy) entries.push(['ALL_PROXY', fallbackProxy]);
  if (entries.length > 0) entries.push(['NO_PROXY', directHosts.join(',')]);
  return Object.fromEntries([...entries, ...entries.map(([name, value]) => [name.toLowerCase(), value])]);
}

function readProxyServer(variable: ProxyServer['variable']): ProxyServer | undefined {
  const value = readVariable(variable);
  if (!value) return undefined;
  const url = URL.parse(value.includes('://') ? value : `http://${value}`);
  if (url && isValidProxyUrl(url)) return { variable, url };
  // The value is not quoted, because it may contain a password.
  throw new StartError(
    `${variable} (or ${variable.toLowerCase()}) must have the form [http[s]://][user:password@]host[:port], ` +
      'with special characters in the user and password percent-encoded.',
  );
}

function isValidProxyUrl({ protocol, username, password, pathname, search, hash }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    return false;
  }
  return /^https?:$/.test(protocol) && pathname + search + hash === '/';
}

const getDirectHosts = (): string[] => [...LOOPBACK_HOSTS, ...(readVariable('NO_PROXY')?.match(/[^\s,]+/g) ?? [])];

const normalizeHost = (host: string): string => host.toLowerCase().replace(/^\[|\]$|^\*?\.|\.$/g, '');

/** `entry` is `*`, a domain, an address or a CIDR range, with an optional port. */
function matchesEntry(entry: string, host: string, port: string): boolean {
  const [, entryHost = entry, entryPort = port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  if (entryPort !== port) return false;
  const pattern = normalizeHost(entryHost);
  if (pattern === '*') return true;
  return isIP(host) ? isInAddressRange(host, pattern) : host === pattern || host.endsWith(`.${pattern}`);
}

function isInAddressRange(address: string, range: string): boolean {
  const [network = '', prefix] = range.split('/');
  const maxPrefixLength = isIP(network) === 4 ? 32 : 128;
  const prefixLength = Number(prefix || maxPrefixLength);
  if (!isIP(network) || !Number.isInteger(prefixLength) || prefixLength < 0 || prefixLength > maxPrefixLength)
    return false;
  const ranges = new BlockList();
  ranges.addSubnet(network, prefixLength, getAddressFamily(network));
  return ranges.check(address, getAddressFamily(address));
}

const getAddressFamily = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 4 ? 'ipv4' : 'ipv6');
