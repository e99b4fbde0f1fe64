import type { ComponentChildren, VNode } from 'preact';
import { getChildKey, isSilentReply, type Attachment } from '#libs/session';
import { getAttachmentUrl } from '../api-client.js';
import {
  formatAuthor,
  formatTime,
  formatDuration,
  formatDateTime,
  formatRoute,
  formatSender,
  formatSize,
} from '../format.js';
import { useNow } from '../hooks.js';
import { describeDeliveryReason, describeItem, describeRunEntry, NO_OUTLET_TEXT } from '../model/descriptions.js';
import type { SessionLog } from '../model/session-log.js';
import type { TimelineItem, MessageItem, ModelCallItem, OperatorReplyItem } from '../model/timeline-items.js';
import { getSessionLink } from '../routes.js';
import { LongText } from '../ui/long-text.js';
import { Markdown } from '../ui/markdown.js';
import { Tag } from '../ui/notices.js';
import type { Selection } from './selection.js';

interface EntryContent {
  class: string;
  heading: ComponentChildren;
  body?: ComponentChildren;
  files?: Attachment[];
}

export function ChatEntry({
  log,
  item,
  selectedItem,
  onSelect,
}: { log: SessionLog; item: TimelineItem } & Selection): VNode {
  const { at } = item.from;
  const content = getEntryContent(item, log);
  return (
    <article
      class={`entry ${content.class}`}
      aria-busy={item.kind === 'model' && !item.to}
      data-selected={item === selectedItem || undefined}
      data-rewound={item.isRewound}
      onClick={({ target }) => isSelectionClick(target as Element) && onSelect(item)}
    >
      <header>
        {content.heading}
        {item.isRewound && <Tag tone="rewound" />}
        <button class="link timestamp" title={`${formatDateTime(at)}. Show details.`}>
          {formatTime(at)}
        </button>
      </header>
      {content.body}
      {content.files?.map(({ id, name, mediaType, size }, index) => (
        <a key={index} class="tag" data-tone="file" href={getAttachmentUrl(log.session.key, id)} download={name ?? ''}>
          <bdi>{name ?? mediaType}</bdi> · {formatSize(size)}
        </a>
      ))}
    </article>
  );
}

/** A click that follows a link, expands text or ends a text selection does not open the details. */
const isSelectionClick = (target: Element): boolean =>
  target.matches('.timestamp') || (!target.closest('a, button') && getSelection()!.isCollapsed);

function getEntryContent(item: TimelineItem, log: SessionLog): EntryContent {
  const { title, tone } = describeItem(item);
  const renderStep = (name: VNode, extra?: VNode): VNode => (
    <>
      {name}
      {tone !== 'tool' && <Tag tone={tone} />}
      {item.to ? <small>{formatDuration(item.to.at - item.from.at)}</small> : tone === 'tool' && <Tag tone="running" />}
      {extra}
    </>
  );

  switch (item.kind) {
    case 'message':
      return getMessageContent(item);
    case 'model':
      return getModelContent(item);
    case 'reply':
      return getReplyContent(item);
    case 'tool': {
      const { attachments = [], images = [] } = item.result ?? {};
      return { class: 'step', heading: renderStep(<code>{title}</code>), files: [...attachments, ...images] };
    }
    case 'task': {
      const link = <a href={getSessionLink(getChildKey(log.session.key, item.started.taskId))}>Child session</a>;
      return { class: 'step', heading: renderStep(<span>{title}</span>, link), files: item.ended?.attachments };
    }
    case 'delivery':
      return {
        class: 'step',
        heading: renderStep(<span>{title}</span>, <small>{describeDeliveryReason(item, log.state)}</small>),
      };
    case 'approval':
      return { class: 'step', heading: renderStep(<span>{title}</span>) };
    default:
      return { class: 'step', heading: <span>{title}</span> };
  }
}

function getMessageContent(item: MessageItem): EntryContent {
  const { text, status, received, settled } = item;
  const heading = (
    <>
      <b dir="auto">{formatAuthor(received)}</b>
      {received.kind && <Tag tone="event" />}
      <Tag tone={describeItem(item).tone} />
      {received.retryOf && <Tag tone="retry" />}
      {item.isEdited && <Tag tone="edited" />}
      <span class="status" data-tone={status}>
        {status}
      </span>
      {item.isRetried && <Tag tone="retried" />}
      <small>{status === 'scheduled' ? `Due ${formatDateTime(received.scheduledAt!)}` : describeRunEntry(item)}</small>
    </>
  );
  const body = (
    <>
      <LongText text={text} />
      {settled?.notice && <p class="notice">{settled.notice}</p>}
    </>
  );
  return { class: 'user', heading, body, files: received.attachments };
}

/** The streamed, the aborted and the final text share their elements, so the end of a stream changes no layout. */
function getModelContent(item: ModelCallItem): EntryContent {
  const { response, partialText = '', to } = item;
  const isSilent = response && isSilentReply(response.text);
  if (isSilent && !response.attachments) return { class: 'step', heading: <span>The agent stayed silent</span> };
  const heading = (
    <>
      <b>Agent</b>
      {to && !response && <Tag tone="aborted">unfinished</Tag>}
      {!to && !partialText && <ModelWaitTime item={item} />}
    </>
  );
  const body = <Markdown text={isSilent ? '' : (response?.text ?? partialText)} />;
  return { class: to ? 'agent' : 'agent draft', heading, body, files: response?.attachments };
}

const ModelWaitTime = ({ item: { isRetry, from } }: { item: ModelCallItem }): VNode => (
  <small>
    {isRetry ? 'Retrying the model' : 'Waiting for the model'} · {formatDuration(useNow(100) - from.at)}
  </small>
);

function getReplyContent({ reply, delivery }: OperatorReplyItem): EntryContent {
  const heading = (
    <>
      <b dir="auto">{formatSender(reply.sender)}</b>
      {formatRoute(reply.route) && <small>to {formatRoute(reply.route)}</small>}
      <Tag tone={delivery?.status ?? 'pending'}>{delivery?.status ?? 'not delivered'}</Tag>
    </>
  );
  const body = (
    <>
      <Markdown text={reply.text} />
      {!delivery && <p class="notice">{NO_OUTLET_TEXT}</p>}
    </>
  );
  return { class: 'agent', heading, body };
}
