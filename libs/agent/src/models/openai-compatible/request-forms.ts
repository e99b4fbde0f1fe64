/** The changes to a request that only some providers accept, and the wording of the rejection that asks for each. */
export const REQUEST_FORM_PATTERNS = {
  /** OpenAI's reasoning models, also on Azure. */
  'max-completion-tokens': /\buse \W{0,2}max_completion_tokens/i,
  /** DeepSeek requires the field even on a message that has no reasoning. */
  'empty-reasoning-content': /reasoning_content.{0,40}(must be passed back|is missing)|missing \W?reasoning_content/i,
  /** Gemini 3 requires a signature even on another model's tool call. */
  'skip-signature': /missing a \W?thought_signature/i,
  /** Some providers stream `reasoning`, and reject it in a request. */
  'no-reasoning-field': /[.'"]reasoning\W.{0,40}(unsupported|not permitted)/i,
};

export type RequestForm = keyof typeof REQUEST_FORM_PATTERNS;
export type RequestForms = ReadonlySet<RequestForm>;
