import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { truncateText } from '#libs/session';
import { useEventValue, useExpiringError } from '../hooks.js';
import type { Draft } from '../model/draft.js';
import type { TimelineModel } from '../model/timeline-model.js';
import { ErrorAlert } from '../ui/notices.js';
import { TextForm } from '../ui/text-form.js';

const MAX_QUOTED_CHARS = 40;

interface Props {
  draft: Draft;
  timeline: TimelineModel;
  /** Names the kind of recipient. If someone else changes it under a draft, the next Enter only asks for confirmation. */
  label: string;
  submitLabel: string;
  /** Identifies the recipient. */
  target: string;
  /** Why the current text cannot be sent. It is shown on submit. */
  rejection?: string;
  /** If present, a submit only calls it, and it calls `sendDraft` if the user confirms. */
  requestConfirmation?: (sendDraft: () => void) => void;
  /** It must be idempotent by `id`. */
  onSend: (fields: { id: string; text: string }) => Promise<unknown>;
}

/** The text box of a session's chat. */
export function Composer(props: Props): VNode {
  const { draft, timeline, label, submitLabel, target, rejection, requestConfirmation, onSend } = props;
  const text = useEventValue(draft, 'change', () => draft.text);
  const [error, setError] = useExpiringError();
  const previousLabel = useRef(label);
  const needsConfirmation = useRef(false);
  const unconfirmed = draft.submissions.filter(({ status }) => status === 'failed' || (status === 'restored' && text));

  useLayoutEffect(() => {
    const isOwnChange = document.activeElement?.matches('.pause-toggle');
    needsConfirmation.current = label !== previousLabel.current && text !== '' && !isOwnChange;
    previousLabel.current = label;
  }, [label]);
  useLayoutEffect(() => setError(undefined), [rejection]);
  useEffect(() => {
    for (const { id, status } of draft.submissions) {
      if (!timeline.messages.has(id) && !timeline.replyIds.has(id)) continue;
      draft.acknowledgeSubmission(id);
      if (status !== 'pending') setError(undefined);
    }
  });

  function submitDraft(): void {
    const problem = needsConfirmation.current
      ? `The text box changed to “${label}” after you typed this. Press Enter again to send.`
      : rejection;
    needsConfirmation.current = false;
    setError(problem ? new Error(problem) : undefined);
    if (problem) return;
    if (requestConfirmation) requestConfirmation(sendDraft);
    else sendDraft();
  }

  function sendDraft(): void {
    // The draft may have changed since this render: by an earlier Enter, or while a dialog was open.
    if (draft.text === text) draft.submitText(target, onSend).catch(setError);
  }

  return (
    <div class="composer">
      <ErrorAlert error={error} />
      {unconfirmed.map((submission) => (
        <small key={submission.id}>
          “<bdi>{truncateText(submission.text, MAX_QUOTED_CHARS)}</bdi>” was not confirmed.{' '}
          {submission.status === 'restored'
            ? 'Sending it again unchanged cannot duplicate it.'
            : 'It returns to the text box after you send this text.'}
        </small>
      ))}
      <TextForm
        label={label}
        submitLabel={submitLabel}
        text={text}
        onInput={(value) => draft.setText(value)}
        onSubmit={submitDraft}
      />
    </div>
  );
}
