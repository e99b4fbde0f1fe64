// A bot whose "platform" is the terminal. Each line, such as "alice: hello", is a message in one group chat.
import { createInterface } from 'node:readline';
import { Client } from 'steerq/client';

const client = new Client({ url: process.argv[2] ?? 'http://127.0.0.1:4100', token: process.env.STEERQ_TOKEN });
const session = client.session('example-bot');
const route = { channel: 'example', chat: 'lobby' };

// Post what the agent says. One reply may answer several messages, so take replies from the log.
async function relayReplies(after) {
  for await (const event of session.follow({ after })) {
    const isReply = event.type === 'assistant.message' && event.toolCalls.length === 0;
    if (isReply && event.text.trim() !== 'NO_REPLY') console.log('bot: %j', event.text);
    if (event.type === 'message.settled' && event.notice) console.log('notice: %j', event.notice);
  }
}
void relayReplies((await session.info())?.seq);

// Send each message as it arrives. steerq decides whether it starts a run, joins one or waits.
for await (const line of createInterface({ input: process.stdin })) {
  const [, name = 'someone', text] = /^(?:(\w+):)?(.*)/.exec(line);
  if (text.trim()) await session.send({ text: text.trim(), sender: { id: name, name }, route });
}
