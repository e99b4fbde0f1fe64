/** A page loads nothing from elsewhere, runs no inline script and cannot be framed. */
export const PAGE_HEADERS = {
  'content-security-policy':
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  // Otherwise Back shows a cached page after a logout. Static files replace this header.
  'cache-control': 'no-store',
};

/** For steerq's own pages, which show what users wrote: no inline style either, and no text can become markup. */
export const STRICT_PAGE_HEADERS = {
  ...PAGE_HEADERS,
  'content-security-policy': [
    "default-src 'self'",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
};

export const HTML_CONTENT_TYPE = 'text/html; charset=utf-8';
