import * as fc from 'fast-check';
import { RequestBuffer } from './request-buffer.js';

describe('RequestBuffer', () => {
  it('gives each request its own head and all messages so far', async () => {
    const text = fc.string({ unit: 'grapheme', maxLength: 200 });
    const requests = fc.array(fc.record({ model: fc.oneof(fc.constant('same'), text), added: fc.array(text) }));
    await fc.assert(
      fc.asyncProperty(requests, (sequence) => {
        const buffer = new RequestBuffer();
        const messages = [];
        for (const { model, added } of sequence) {
          buffer.setHead(`{"model":${JSON.stringify(model)},"messages":[`);
          for (const message of added) buffer.appendMessage(JSON.stringify(message));
          messages.push(...added);
          expect(buffer.getBody().toString()).toBe(JSON.stringify({ model, messages }));
        }
      }),
      { seed: 1 },
    );
  });
});
