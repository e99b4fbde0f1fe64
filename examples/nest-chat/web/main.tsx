import { StrictMode, type ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { SteerqTransport } from 'steerq/ai-sdk';
import { Chat, PAGE_SIZE } from './chat.js';

/** Resolves to undefined if the user is not logged in. */
async function fetchChatToken(): Promise<{ chatId: string; token: string } | undefined> {
  const response = await fetch('/api/chat-token');
  return response.status === 401 ? undefined : response.json();
}

function LoginForm(): ReactNode {
  return (
    <form className="login" method="post" action="/api/login">
      <label>
        Username <input name="username" defaultValue="customer1" />
      </label>
      <label>
        Password <input name="password" type="password" defaultValue="demo" />
      </label>
      <button>Log in</button>
    </form>
  );
}

async function loadPage(): Promise<ReactNode> {
  const login = await fetchChatToken();
  if (!login) return <LoginForm />;
  const transport = new SteerqTransport({ url: '/agent', token: async () => (await fetchChatToken())?.token });
  const history = await transport.loadMessages(login.chatId, { limit: PAGE_SIZE });
  return <Chat id={login.chatId} transport={transport} history={history} />;
}

const page = await loadPage().catch((error: Error) => <p role="alert">{error.message}</p>);
createRoot(document.querySelector('main')!).render(<StrictMode>{page}</StrictMode>);
