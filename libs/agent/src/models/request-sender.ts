import type { EndpointConfig } from '#libs/config';
import type { AssistantMessage } from '#libs/session';
import { RunFailedError } from '../runtime.js';
import { deleteSecretFields } from './provider-error.js';

/** A shorter value is a placeholder, which ordinary error codes can contain. */
const MIN_SECRET_CHARS = 6;

/** Sends one request in `forms`, and passes the body of an error response to `onErrorBody`. */
type SendAttempt<Form> = (forms: ReadonlySet<Form>, onErrorBody: (body: string) => void) => Promise<AssistantMessage>;

/**
 * Sends a model's requests, and learns from rejections which request forms it requires. A form is used only after a
 * rejection asks for it, so other providers' requests, and their prompt caches, are unaffected.
 */
export class RequestSender<Form extends string> {
  private learnedForms: ReadonlySet<Form> = new Set();
  private readonly secrets: string[];

  constructor(
    { apiKey = '', headers = {} }: EndpointConfig,
    /** The wording of the rejection that asks for each form. */
    private readonly formPatterns: Partial<Record<Form, RegExp>>,
  ) {
    this.secrets = [apiKey, ...Object.values(headers)].filter(({ length }) => length >= MIN_SECRET_CHARS);
  }

  async sendRequest(sendAttempt: SendAttempt<Form>): Promise<AssistantMessage> {
    for (let forms = this.learnedForms; ;) {
      let errorBody = '';
      try {
        const message = await sendAttempt(forms, (body) => (errorBody = body));
        if (!forms.isSubsetOf(this.learnedForms)) this.learnedForms = this.learnedForms.union(forms);
        return message;
      } catch (error) {
        if (!(error instanceof RunFailedError)) throw error;
        if (error.providerError) deleteSecretFields(error.providerError, this.secrets);
        const requiredForm = (Object.keys(this.formPatterns) as Form[]).find(
          (form) => !forms.has(form) && this.formPatterns[form]!.test(errorBody),
        );
        if (!requiredForm || error.code !== 'model-refused') throw error;
        forms = new Set([...forms, requiredForm]);
      }
    }
  }
}
