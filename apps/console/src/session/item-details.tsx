import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { SessionState } from '#libs/session';
import {
  formatAuthor,
  formatRecurrence,
  formatDuration,
  formatDateTime,
  formatSender,
  formatRoute,
  formatUsage,
} from '../format.js';
import { describeDeliveryReason, describeItem, describeRunEntry, NO_OUTLET_TEXT } from '../model/descriptions.js';
import type { SessionLog } from '../model/session-log.js';
import type { DeliveryItem, TimelineItem } from '../model/timeline-items.js';
import { LongText } from '../ui/long-text.js';

/** Values by label. A field with a falsy value is not shown. */
type DetailFields = Record<string, string | false | undefined>;

export function ItemDetails({
  log,
  item,
  onClose,
}: {
  log: SessionLog;
  item: TimelineItem;
  onClose: () => void;
}): VNode {
  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    ref.current!.scrollIntoView();
  }, []);
  const fields = Object.entries(getDetailFields(item, log.state)).filter((field): field is [string, string] =>
    Boolean(field[1]),
  );
  return (
    <section ref={ref} class="card details" aria-label="Details" aria-live="polite">
      <header>
        <h2>
          {item.kind === 'message'
            ? `${item.received.kind ? 'Event' : 'Message'} from ${formatAuthor(item.received)}`
            : describeItem(item).title}
        </h2>
        <button class="ghost icon" aria-label="Close the details" onClick={onClose}>
          ×
        </button>
      </header>
      <dl>
        {fields.map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>
              <LongText text={value} />
            </dd>
          </Fragment>
        ))}
      </dl>
      {item.events.length > 0 && (
        <details>
          <summary>In the log</summary>
          <LongText code text={item.events.map((event) => JSON.stringify(event, null, 1)).join('\n')} />
        </details>
      )}
    </section>
  );
}

function getDetailFields(item: TimelineItem, state: SessionState): DetailFields {
  const describeDelivery = (delivery?: DeliveryItem): string | undefined =>
    delivery && [delivery.status, describeDeliveryReason(delivery, state)].filter(Boolean).join('. ');
  const { from, to } = item;
  const timing = { Began: formatDateTime(from.at), Took: to ? formatDuration(to.at - from.at) : 'Not over yet' };
  switch (item.kind) {
    case 'message': {
      const { received, settled, status, text } = item;
      return {
        Text: text,
        'First text': text !== received.text && received.text,
        Arrived: formatDateTime(from.at),
        'Scheduled for': received.scheduledAt !== undefined && formatDateTime(received.scheduledAt),
        'Runs for': received.kind && received.sender && formatSender(received.sender),
        Mode: received.mode,
        'Taken in': describeRunEntry(item),
        Status: settled ? `${status}, ${formatDuration(settled.at - from.at)} after it arrived` : status,
        Notice: settled?.notice,
        'Reply delivery': describeDelivery(item.replyDelivery),
        'Notice delivery': describeDelivery(item.noticeDelivery),
        'Retry of': received.retryOf,
        Route: formatRoute(received.route),
        Id: received.messageId,
      };
    }
    case 'run': {
      const { started, ended } = item;
      const outcomeFields = { Outcome: ended?.outcome, Reason: ended?.reason, Tokens: formatUsage(ended?.usage) };
      return { ...timing, ...outcomeFields, Route: formatRoute(started.route), Id: started.runId };
    }
    case 'model': {
      const { response } = item;
      return {
        ...timing,
        Outcome: to && !response && 'It ended without an answer.',
        Said: response?.text ?? item.partialText,
        'Asked for': response?.toolCalls.map(({ name }) => name).join(', '),
        Fallback: response?.fallback,
        Tokens: formatUsage(response?.usage),
      };
    }
    case 'tool':
      return { ...timing, Arguments: item.arguments, Outcome: item.result?.outcome, Result: item.result?.text };
    case 'approval': {
      const { requested, decided } = item;
      const decision = { Decision: decided?.decision, By: decided?.sender && formatSender(decided.sender) };
      return { ...timing, Arguments: JSON.stringify(requested.args), ...decision, Reason: decided?.reason };
    }
    case 'task': {
      const { input, taskId } = item.started;
      const request = 'agent' in input ? { Request: input.text } : { Arguments: input.call.arguments };
      return { ...timing, ...request, Progress: item.progress, Outcome: item.ended?.outcome, Id: taskId };
    }
    case 'schedule': {
      const { schedule, action } = item;
      return {
        At: formatDateTime(from.at),
        Text: schedule.text,
        Repeats: formatRecurrence(schedule),
        Due: action !== 'deleted' && formatDateTime(schedule.nextAt),
        Route: formatRoute(schedule.origin.route),
      };
    }
    case 'delivery':
      return {
        ...timing,
        Status: item.status,
        Reason: describeDeliveryReason(item, state),
        Text: item.queued.text,
        Through: item.queued.via,
      };
    case 'reply':
      return {
        At: formatDateTime(from.at),
        Text: item.reply.text,
        Route: formatRoute(item.reply.route),
        Delivery: describeDelivery(item.delivery) ?? NO_OUTLET_TEXT,
      };
    default:
      return { At: formatDateTime(from.at) };
  }
}
