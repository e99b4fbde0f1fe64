// Slack's messages do not name their authors.
import type { ChatContext, Quote, QuoteAuthor } from '#libs/session';
import type { Account } from '../account.js';

export async function findName(account: Account, { id, name }: QuoteAuthor): Promise<string | undefined> {
  if (name !== undefined || id === undefined) return name;
  return account.tryCallPlatform('look up a name', async (platform) => platform.getSenderName?.(id));
}

export async function addAuthorNames<Context extends ChatContext>(
  account: Account,
  context: Context,
): Promise<Context> {
  const namesById = new Map<string | undefined, Promise<string | undefined>>();
  const addName = async (quote: Quote): Promise<Quote> => {
    const { sender } = quote;
    const name =
      sender && (sender.name ?? (await namesById.getOrInsertComputed(sender.id, () => findName(account, sender))));
    return { ...quote, sender: sender && { ...sender, name } };
  };
  const { earlierLines, forwards } = context;
  return {
    ...context,
    earlierLines: earlierLines && (await Promise.all(earlierLines.map(addName))),
    forwards: forwards && (await Promise.all(forwards.map(addName))),
  };
}
