// The known wordings of providers' errors.
import type { RejectionCause } from './model.js';
import type { ParsedErrorBody } from './provider-error.js';

const joinPatterns = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

export const NO_CREDIT_PATTERN = /insufficient_quota|credit balance is too low/;
export const INVALID_KEY_PATTERN = /API_KEY_INVALID|authentication_error/;
/** A 429 for one request that exceeds the whole tokens-per-minute limit. */
export const REQUEST_TOO_LARGE_PATTERN = /request too large/i;
/** Groq's 400s for output that it could not parse. */
export const MALFORMED_OUTPUT_PATTERN = /tool_use_failed|output_parse_failed/;

export const CONTEXT_OVERFLOW_PATTERN = joinPatterns(
  /context[ _](length|window|size|limit)/,
  /(prompt|input|conversation|request) (is )?too (long|large)|request_too_large/,
  /maximum (number of tokens|prompt length|(allowed )?input length)/,
  /range of input length|exceeded model token limit|prompt exceeds max length|too many (input )?tokens/,
  /reduce the length of the (messages|prompt)|input token count .{0,40}exceeds|max_model_len|max_seq_len/,
  /`inputs` tokens \+ `max_new_tokens`|input tokens exceed/,
  /(上下文|输入|prompt).{0,8}(超长|过长|超[过出限])/,
);

const REJECTION_PATTERNS: Record<RejectionCause, RegExp> = {
  'message-order': joinPatterns(
    /invalid_request_message_order|unexpected role .{1,20} after|expected last role/,
    /roles (must|should) alternate|should alternate with|successive user or assistant messages/,
    /function (call|response) turn comes immediately after|first message must use the .{1,8} role/,
  ),
  'stale-reasoning': joinPatterns(
    /reasoning_content|reasoning_details|thought[_ ]signature|invalid_encrypted_content/,
    /bound to a different conversation|signature.{1,8} in .{1,8}thinking|thinking\.signature/,
    /thinking.{1,3} blocks? .{0,60}cannot be modified|expected .{1,2}thinking.{1,2} or/,
    /required .reasoning. item|type .reasoning. was provided without/,
  ),
  'content-filter': joinPatterns(
    /content[_ ](filter|policy|management policy)|ResponsibleAIPolicyViolation|invalid_prompt/,
    /data_?inspection_?failed|content exists risk|inappropriate content|considered high risk/,
    /requires moderation|flagged_input|(input|prompt) was flagged|PROHIBITED_CONTENT|敏感内容/,
  ),
};

export const findRejectionCause = (text: string): RejectionCause | undefined =>
  (Object.keys(REJECTION_PATTERNS) as RejectionCause[]).find((cause) => REJECTION_PATTERNS[cause].test(text));

const HISTORY_PATH_PATTERN = /\b(messages|input|contents)(\.?\[?\d|",\d)/;
/** These are also ordinary words, so they count only as `param`, or as the path that opens a message. */
const AMBIGUOUS_PARAMETERS = 'model|tools|thinking|reasoning|stream|stop|seed|store|include|n';
const PARAMETER_FIELD_PATTERN = new RegExp(`^(${AMBIGUOUS_PARAMETERS})\\b`);
const PARAMETER_WORDING_PATTERN = joinPatterns(
  new RegExp(`"message":"(${AMBIGUOUS_PARAMETERS})(:|\\.\\w)`),
  /\b(max_(completion_|output_)?tokens|temperature|top_[pk]|stream_options|tool_choice|response_format)\b/,
  /\b(reasoning_effort|parallel_tool_calls|(frequency|presence)_penalty|generation_config|function_declarations)\b/,
  /(unsupported|unknown|unrecognized) (request )?(parameter|argument)|invalid schema for function/,
  /model_not_found|invalid[_ ]model|not a valid model|model not exist|does not support tools/,
);

/** Whether the rejection is of a request parameter, which no change to the history would fix. */
export const isParameterRejection = ({ text, fields }: ParsedErrorBody): boolean =>
  !HISTORY_PATH_PATTERN.test(text) &&
  (PARAMETER_FIELD_PATTERN.test(fields.param ?? '') || PARAMETER_WORDING_PATTERN.test(text));

/** OpenRouter's 404 for a file that the model cannot read. */
export const UNSUPPORTED_FILE_PATTERN = /support (image|file) input/;

/** The HTTP status that corresponds to an error inside a stream, where it has none. The first match applies. */
const STATUS_PATTERNS: [status: number, pattern: RegExp][] = [
  [429, /rate[_ ]limit|too[_ ]many[_ ]requests|RESOURCE_EXHAUSTED/i],
  [503, /overloaded|unavailable/i],
  [403, /permission_error/],
  [
    400,
    joinPatterns(
      /invalid_request_error/,
      NO_CREDIT_PATTERN,
      INVALID_KEY_PATTERN,
      MALFORMED_OUTPUT_PATTERN,
      CONTEXT_OVERFLOW_PATTERN,
      ...Object.values(REJECTION_PATTERNS),
    ),
  ],
  [500, /server_error|api_error/],
];

export const inferStatus = (text: string): number | undefined =>
  STATUS_PATTERNS.find(([, pattern]) => pattern.test(text))?.[0];
