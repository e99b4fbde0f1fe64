import type { IncomingHttpHeaders } from 'node:http';
import type { FastifyRequest } from 'fastify';
import ipaddr from 'ipaddr.js';

const LOOPBACK_PATTERN = /^(localhost\.?|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i;
/** Request headers that reverse proxies, CDNs and tunnels add, and that no direct client sends. */
const PROXY_HEADER_PATTERN =
  /^(forwarded|via|cdn-loop|x-(original-)?forwarded.*|x-real-ip|(.+-)?(client|connecting)-ip|x-envoy-.+|tailscale-.+)$/;

export const findProxyHeader = (headers: IncomingHttpHeaders): string | undefined =>
  Object.keys(headers).find((name) => PROXY_HEADER_PATTERN.test(name));

/** An IPv4 address, or the /64 of an IPv6 one, which one host usually controls. A closed socket has no `address`. */
export function getAddressGroup(address?: string): string {
  if (!address) return '';
  const parsed = ipaddr.process(address.replace(/%.*/, ''));
  return parsed.toByteArray().slice(0, 8).join('.');
}

export const isLoopback = (host: string): boolean => LOOPBACK_PATTERN.test(host);

export const isPageNavigation = ({ method, headers, url }: FastifyRequest): boolean =>
  method === 'GET' && (headers.accept ?? '').includes('text/html') && !url.startsWith('/v1/');

/** Whether a page that steerq did not serve sent the request. Another port of the same host is another origin. */
export function isCrossOrigin({ origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  // Sec-Fetch-Site stays correct behind a proxy that rewrites Host.
  if (origin === undefined || site === 'same-origin') return false;
  return origin !== `http://${host}` && origin !== `https://${host}`;
}
