// aimock as every provider. It calls the first tool that it is offered, and then replies in about 20 chunks.
import { LLMock } from '@copilotkit/aimock';
import { REPLY } from './http.ts';

const mock = new LLMock({ host: '127.0.0.1', port: 0, logLevel: 'silent', chunkSize: 7, journalMaxEntries: 1 });
mock.addFixture({
  match: { predicate: () => true },
  response({ messages, tools }) {
    const last = messages.at(-1)!;
    if (last.role === 'tool') return { content: /found x|Echo: x/.test(last.content) ? REPLY : 'The tool failed.' };
    return { toolCalls: [{ name: tools![0]!.function.name, arguments: '{"q":"x","message":"x"}' }] };
  },
});
console.log(`listening on ${await mock.start()}`);
