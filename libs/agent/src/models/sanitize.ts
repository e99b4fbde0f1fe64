// Some providers reject a history with an empty reply or a malformed call. One such entry would fail every later
// request of its session, so entries are sanitized in each request.
export const BLANK_REPLY_TEXT = '(no reply)';
export const NO_PARAMETERS = { type: 'object', properties: {} };

export const sanitizeToolName = (name: string): string => name.slice(0, 64).replace(/[^\w-]/g, '_') || 'unnamed';
