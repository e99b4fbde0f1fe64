import { useChat } from '@ai-sdk/react';
import { convertFileListToFileUIParts } from 'ai';
import { useEffect, useState, type ReactNode } from 'react';
import { hasApprovalResponse, type LoadedMessages, type SteerqTransport } from 'steerq/ai-sdk';
import { Message } from './message.js';

export const PAGE_SIZE = 20;

export function Chat({
  id,
  transport,
  history,
}: {
  id: string;
  transport: SteerqTransport;
  history: LoadedMessages;
}): ReactNode {
  const chat = useChat({
    id,
    transport,
    messages: history.messages,
    resume: true,
    sendAutomaticallyWhen: hasApprovalResponse,
  });
  const { messages, status, error, setMessages, resumeStream } = chat;
  const [before, setBefore] = useState(history.before);
  const isBusy = status === 'submitted' || status === 'streaming';
  // A failed run's error is also a notice in its message.
  const isErrorShown = messages.at(-1)?.parts.some((part) => part.type === 'data-notice' && part.data.code);

  // Makes `chat.stop` end the run on the server, and shows what other tabs and operators write.
  useEffect(() => transport.watch({ id, setMessages, resumeStream }), [id, transport, setMessages, resumeStream]);

  async function loadOlderMessages(): Promise<void> {
    const page = await transport.loadMessages(id, { before, limit: PAGE_SIZE });
    setMessages((current) => [...page.messages, ...current]);
    setBefore(page.before);
  }

  // The form stays enabled while the agent answers: a message that is sent then joins the run.
  async function sendForm(form: HTMLFormElement): Promise<void> {
    const { text, files } = form.elements as unknown as Record<'text' | 'files', HTMLInputElement>;
    const message = { text: text.value, files: await convertFileListToFileUIParts(files.files!) };
    form.reset();
    if (message.text.trim() || message.files.length > 0) await chat.sendMessage(message);
  }

  return (
    <>
      <div className="scroller">
        <section role="log" aria-label="Conversation" aria-busy={isBusy}>
          {before !== undefined && (
            <form action={loadOlderMessages}>
              <button>Show older messages</button>
            </form>
          )}
          {messages.length === 0 && (
            <p className="notice">Try “Show my orders”, “Cancel order 17” or “Export my orders”.</p>
          )}
          {messages.map((message) => (
            <Message key={message.id} message={message} chat={chat} />
          ))}
        </section>
      </div>
      {error && !isErrorShown && <p role="alert">{error.message}</p>}
      <form
        className="composer"
        onSubmit={(event) => {
          event.preventDefault();
          void sendForm(event.currentTarget);
        }}
      >
        <input name="text" aria-label="Message" autoComplete="off" autoFocus />
        <button>Send</button>
        <button type="button" disabled={!isBusy} onClick={() => void chat.stop()}>
          Stop
        </button>
        <button type="button" disabled={isBusy || messages.length === 0} onClick={() => void chat.regenerate()}>
          Regenerate
        </button>
        <input name="files" aria-label="Files" type="file" multiple />
      </form>
    </>
  );
}
