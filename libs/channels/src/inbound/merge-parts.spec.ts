import { findFirstAction } from './merge-parts.js';

const createEntry = (id, fields) => ({
  update: { type: 'message', id, chat: 'c', sender: { id: 'ann' }, text: '', audience: 'group', sentAt: 0, ...fields },
});
const createPicture = (id, fields) => createEntry(id, { albumId: 'album', files: [{ reference: id }], ...fields });
const otherSendersEntry = createEntry('50', { sender: { id: 'ben' }, text: 'aside' });

test('an album is one message, in whatever order its pictures come and whichever has the mention', () => {
  const entries = [createPicture('10'), otherSendersEntry, createPicture('9', { text: 'look', audience: 'bot' })];
  expect(findFirstAction([...entries, createPicture('11', { albumId: 'next' })])).toMatchObject({
    entries: [entries[0], entries[2]],
    update: { id: '9', text: 'look', audience: 'bot', files: [{ reference: '9' }, { reference: '10' }] },
    isOpen: true,
  });
});

test('a split text is joined up to its first short piece', () => {
  const entries = [
    createEntry('1', { text: 'wo', mayContinue: true, isCutMidText: true }),
    otherSendersEntry,
    createEntry('2', { text: 'rd', mayContinue: true }),
    createEntry('3', { text: '/usr' }),
    createEntry('4', { text: 'next' }),
  ];
  expect(findFirstAction(entries)).toMatchObject({ update: { id: '1', text: 'word\n/usr' }, isOpen: false });
  expect(findFirstAction(entries.slice(0, 3)).isOpen).toBe(true);
});

test.each([
  [{ text: 'later', sentAt: 3000 }],
  [{ text: '/stop' }],
  [{ text: 'a button', sentAt: undefined }],
  [{ text: 'caption', files: [{}] }],
])('%j is not the rest of a text', (fields) => {
  const entries = [createEntry('1', { text: 'long', mayContinue: true }), createEntry('2', fields)];
  expect(findFirstAction(entries)).toMatchObject({ entries: [entries[0]], isOpen: false });
});
