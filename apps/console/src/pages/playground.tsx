import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { MODES, type Message, type Mode } from '#libs/session';
import { createRandomId, OPERATOR } from '../api-client.js';
import { useAction } from '../hooks.js';
import { Draft } from '../model/draft.js';
import { isStopCommand } from '../model/stop-command.js';
import { getSessionLink } from '../routes.js';
import { Composer } from '../session/composer.js';
import { Conversation } from '../session/conversation.js';
import { StateTags } from '../session/state-tags.js';
import { useBurst } from '../session/use-burst.js';
import { useModeSetting } from '../session/use-mode-setting.js';
import { useSessionLog } from '../session/use-session-log.js';
import { ActionButton } from '../ui/action-button.js';
import { EmptyState, ErrorAlert } from '../ui/notices.js';
import { PageHeading } from '../ui/page-heading.js';
import { RadioGroup } from '../ui/radio-group.js';

const STORAGE_KEY = 'steerq.playground';
const BURST_MESSAGES = {
  Alice: 'Find us a place for dinner on Friday',
  Bob: 'I can only come after eight',
  Carol: 'Somewhere with a vegan menu',
  Dave: 'Make it a table for six',
};
type SenderName = keyof typeof BURST_MESSAGES;
const SENDER_NAMES = Object.keys(BURST_MESSAGES) as SenderName[];

const MODE_DESCRIPTIONS: Record<Mode, string> = {
  steer: 'joins that run at its next boundary, so one answer covers everyone.',
  followup: 'waits, then gets a run and an answer of its own.',
  collect: 'waits, then shares one run with all the others that waited.',
  interrupt: 'aborts that run and starts a new one at once.',
};

const createSessionKey = (): string => `playground-${createRandomId(1)}`;

export function PlaygroundPage(): VNode {
  const [key, setKey] = useState(() => sessionStorage.getItem(STORAGE_KEY) ?? createSessionKey());
  useEffect(() => sessionStorage.setItem(STORAGE_KEY, key), [key]);
  return <Playground key={key} sessionKey={key} onStartOver={() => setKey(createSessionKey())} />;
}

function Playground({ sessionKey, onStartOver }: { sessionKey: string; onStartOver: () => void }): VNode {
  const { log, error, loadEarlierEvents } = useSessionLog(sessionKey);
  const { session, state } = log;
  const { mode, ...modeSetting } = useModeSetting(log);
  const [senderName, setSenderName] = useState<SenderName>('Alice');
  const burst = useBurst(SENDER_NAMES.map((name) => () => sendMessage(name, { text: BURST_MESSAGES[name] })));
  const stop = useAction();

  async function sendMessage(name: SenderName, fields: { text: string; id?: string }): Promise<Message> {
    if (isStopCommand(fields.text)) await burst.cancelBurst();
    await modeSetting.waitForChanges();
    return session.send({ ...fields, sender: { id: name.toLowerCase(), name } });
  }

  return (
    <main class="page session-page">
      <header class="toolbar">
        <PageHeading>Playground</PageHeading>
        <StateTags state={state} />
        <a class="session-key" href={getSessionLink(sessionKey)}>
          {sessionKey}
        </a>
        <span class="actions align-end">
          <button disabled={state.seq === 0} onClick={onStartOver}>
            Start over
          </button>
          <ActionButton
            class="danger"
            title="End the burst, abort the run and cancel all that waits"
            disabled={!state.run && state.waiting.length === 0 && !burst.isPending}
            action={stop}
            onAction={() => burst.cancelBurst().then(() => session.stop({ sender: OPERATOR }))}
          >
            Stop
          </ActionButton>
        </span>
      </header>
      <div class="modes">
        <RadioGroup label="Mode" options={MODES} value={mode} onChange={modeSetting.changeMode} />
        <p>{mode && `A message that arrives during a run ${MODE_DESCRIPTIONS[mode]}`}</p>
        <ActionButton class="primary" action={burst} onAction={burst.sendBurst}>
          Send a burst
        </ActionButton>
      </div>
      <ErrorAlert error={error ?? burst.error ?? stop.error ?? modeSetting.error} />
      <Conversation
        key={log}
        log={log}
        loadEarlierEvents={loadEarlierEvents}
        placeholder={
          !state.runCount && (
            <EmptyState title="What happens to messages that arrive while the agent works?">
              Press <b>Send a burst</b>: Alice gives the agent a task, and three others write while it is busy. Or type
              below as any of them.
            </EmptyState>
          )
        }
        composer={
          <>
            <RadioGroup label="Send as" options={SENDER_NAMES} value={senderName} onChange={setSenderName} />
            <Composer
              draft={Draft.getForSession(sessionKey)}
              timeline={log.timeline}
              label={`Write as ${senderName}`}
              submitLabel="Send"
              target={senderName}
              onSend={(fields) => sendMessage(senderName, fields)}
            />
          </>
        }
      />
    </main>
  );
}
