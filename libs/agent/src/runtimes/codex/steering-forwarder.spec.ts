import { SteeringForwarder } from './steering-forwarder.js';

/** Offers each text separately. Codex rejects the text `REJECTED`. */
async function forwardOffers(...offeredTexts) {
  const [steers, closedOffers] = [[], []];
  const thread = {
    async steerTurn(id, entries) {
      const texts = entries.map(({ text }) => text);
      steers.push({ id, texts });
      if (texts.includes('REJECTED')) throw new Error('Rejected');
    },
  };
  const offers = {
    subscribeToOffers(onOffer) {
      for (const text of offeredTexts) onOffer({ messageIds: [text], entries: [{ role: 'user', text }] });
      return new DisposableStack();
    },
    closeOffer: async ({ messageIds }, isAccepted) => closedOffers.push([...messageIds, isAccepted]),
  };
  const forwarder = new SteeringForwarder(thread, { offers });
  forwarder.startForwarding();
  await forwarder.pendingSends;
  return { forwarder, steers, closedOffers };
}

test('accepts an acknowledged offer, and returns an unacknowledged one to the mailbox', async () => {
  const { forwarder, steers, closedOffers } = await forwardOffers('A', 'B');

  expect(closedOffers).toEqual([]);
  expect(await forwarder.acknowledgeSteer(steers[0].id)).toEqual([{ role: 'user', text: 'A' }]);
  expect([await forwarder.returnOpenOffers(), await forwarder.returnOpenOffers()]).toEqual([true, false]);
  expect(closedOffers).toEqual([
    ['A', true],
    ['B', false],
  ]);
});

test('sends nothing after a rejection', async () => {
  const { steers, closedOffers } = await forwardOffers('REJECTED', 'B');

  expect(steers.map(({ texts }) => texts)).toEqual([['REJECTED']]);
  expect(closedOffers).toEqual([
    ['REJECTED', false],
    ['B', false],
  ]);
});
